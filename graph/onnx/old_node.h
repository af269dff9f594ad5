// What the tables of rewrites behind `WriteUpgraded` are made of.
#pragma once

#include <algorithm>
#include <limits>
#include <span>

#include "graph/onnx/upgrade.h"

namespace sennit::onnx {

// A `SourceNode` on its way to the newest form. Most upgrades only edit it. One that needs several
// nodes writes them and sets `outputs`.
struct OldNode : SourceNode {
  // Removes an attribute.
  template <typename T>
  std::optional<T> Take(const std::string& name) {
    Attributes taken;
    taken.insert(attributes.extract(name));
    AttributeReader reader(taken);
    std::optional<T> value = reader.Find<T>(name);
    status.Update(reader.Finish());
    return value;
  }

  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  const TensorInfo& info(size_t index) const { return writer.info(inputs[index]); }

  void SetInput(size_t index, const Tensor& constant) {
    if (input(index) != kNoValue) {
      status.Update(Invalid("input %d does not exist in opset %d", index, opset));
    }
    inputs.resize(std::max(inputs.size(), index + 1), kNoValue);
    inputs[index] = writer.Constant(constant);
  }

  // An empty list means the same as none.
  void MoveListToInput(const std::string& name, size_t index) {
    const Ints list = Take<Ints>(name).value_or(Ints{});
    if (!list.empty()) SetInput(index, Tensor::Vector(list));
  }

  // The input has the type of input 0.
  void MoveFloatToInput(const std::string& name, size_t index) {
    if (const std::optional<float> number = Take<float>(name)) {
      SetInput(index, Converted(Tensor::Scalar(*number), info(0).type));
    }
  }

  Tensor Converted(const Tensor& tensor, DataType type) {
    if (!kFixedSizeTypes.contains(type)) {
      status.Update(Invalid("input 0 must hold numbers, got %s", ToString(type)));
      return tensor;
    }
    Tensor result = Tensor::Allocate(type, tensor.shape()).value();
    ConvertElements(tensor, result);
    return result;
  }

  ValueId List(const Ints& numbers) { return writer.Constant(Tensor::Vector(numbers)); }

  GraphWriter& writer;
  std::vector<ValueId> outputs;
  absl::Status status;
};

// The operator does not exist in the graph.
constexpr int64_t kEveryOpset = std::numeric_limits<int64_t>::max();

struct Upgrade {
  // Outside the default domain, "<domain>.<op_type>".
  std::string_view op_type;
  // The first opset that does not need it.
  int64_t before;
  void (*apply)(OldNode& node);
};

}  // namespace sennit::onnx
