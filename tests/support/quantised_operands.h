// Random quantised operands and products for one trial.
#pragma once

#include <cmath>

#include "graph/ops/quantised_arithmetic.h"
#include "tests/support/random_graph.h"

namespace sennit {

class QuantisedOperands {
 public:
  explicit QuantisedOperands(RandomGraph& trial) : t_(trial) {}

  DataType AnyType() { return t_.OneOf({DataType::kUint8, DataType::kInt8}); }

  Tensor Integers(DataType type, const Shape& shape, ops::IntegerRange range) {
    Ints numbers(ElementCount(shape));
    for (int64_t& number : numbers) number = t_.Between(range.low, range.high);
    Tensor tensor = Tensor::Allocate(type, shape).value();
    ConvertElements(Tensor::Of(shape, numbers), tensor);
    return tensor;
  }
  Tensor Bytes(DataType type, const Shape& shape) {
    return Integers(type, shape, ops::IntegerRange::Of(type));
  }
  // A constant, or now and then an input.
  ValueId Operand(const Tensor& tensor) {
    return t_.Chance(8) ? t_.Input(tensor) : t_.writer.Constant(tensor);
  }
  ValueId ZeroPoint(DataType type, const Shape& shape = {}) { return Operand(Bytes(type, shape)); }
  ValueId Scale(float about, const Shape& shape = {}) {
    const Tensor scale = t_.Random(shape, about / 2);
    for (float& element : scale.elements<float>()) element += about;
    return Operand(scale);
  }
  void MaybeBound(DataType type, Attributes& attributes) {
    if (!t_.Chance(3)) return;
    const int64_t margin = t_.Chance(4) ? 140 : 0;  // The bounds cross.
    attributes["output_min"] = ops::IntegerRange::Of(type).low + margin + t_.Between(0, 60);
    attributes["output_max"] = ops::IntegerRange::Of(type).high - margin - t_.Between(0, 60);
  }

  // The operands of a product as far as its weights' zero point, or its float bias.
  std::vector<ValueId> SumsOperands(ValueId input, const Shape& weights, int64_t channels) {
    const DataType type =
        t_.OneOf({DataType::kUint8, DataType::kInt8, DataType::kInt8, DataType::kInt8});
    per_channel_ = t_.Chance(3) ? Shape{} : Shape{channels};
    return {input, Operand(Bytes(type, weights)),
            t_.Chance(6) ? kNoValue : ZeroPoint(t_.writer.info(input).type),
            t_.Chance(3) ? ZeroPoint(type, per_channel_) : kNoValue};
  }
  std::vector<ValueId> FloatsOperands(ValueId input, const Shape& weights, int64_t channels) {
    std::vector<ValueId> operands = SumsOperands(input, weights, channels);
    const float depth = static_cast<float>(ElementCount(weights)) / static_cast<float>(channels);
    operands.push_back(Scale(0.01F));
    operands.push_back(Scale(0.01F / std::sqrt(depth + 1), per_channel_));
    operands.push_back(t_.Chance(4) ? kNoValue : t_.Weights({channels}));
    return operands;
  }

  // With any of the three endings.
  ValueId Product(bool is_conv, ValueId input, const Shape& weights, int64_t channels,
                  Attributes attributes) {
    if (t_.Chance(3) && !attributes.contains("transB")) {
      return t_.writer.Add(is_conv ? "ConvInteger" : "MatMulInteger",
                           SumsOperands(input, weights, channels), attributes);
    }
    std::vector<ValueId> operands = FloatsOperands(input, weights, channels);
    if (!t_.Chance(3)) {
      const DataType type = AnyType();
      operands.back() = Operand(Integers(DataType::kInt32, {channels}, {-9000, 9000}));
      operands.push_back(Scale(0.03F));
      operands.push_back(ZeroPoint(type));
      MaybeBound(type, attributes);
    }
    return t_.writer.Add(is_conv ? ops::kQuantisedConv : ops::kQuantisedMatMul, operands,
                         attributes);
  }

  ValueId Conv(int64_t groups, int64_t depth, int64_t columns, int64_t most_kernel) {
    Shape image = {t_.Between(1, 2), groups * depth};
    Shape weights = {groups * columns, depth};
    Ints strides, dilations, begins, ends;
    for (int64_t axes = t_.Chance(6) ? 1 : 2; axes > 0; --axes) {
      const int64_t kernel = t_.Between(1, most_kernel);
      const bool plain = most_kernel == 1 && !t_.Chance(6);
      weights.push_back(kernel);
      strides.push_back(plain ? 1 : t_.Between(1, 2));
      dilations.push_back(t_.Chance(4) ? 2 : 1);
      begins.push_back(plain ? 0 : t_.Between(0, 3));
      ends.push_back(plain ? 0 : t_.Between(0, 3));
      image.push_back(((kernel - 1) * dilations.back()) + t_.Between(1, 9));
    }
    begins.insert(begins.end(), ends.begin(), ends.end());
    return Product(
        true, t_.Input(Bytes(AnyType(), image)), weights, weights[0],
        {{"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", begins}});
  }

 private:
  RandomGraph& t_;
  Shape per_channel_;
};

}  // namespace sennit
