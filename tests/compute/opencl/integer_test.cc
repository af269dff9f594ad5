// The integer kernels must give the reference backend's very numbers.
#include <algorithm>
#include <limits>

#include "tests/compute/opencl/harness.h"
#include "tests/support/quantised_operands.h"

namespace sennit::opencl {
namespace {

TEST(DeviceInteger, Conv) {
  Sweep(12, [](Trial& t) {
    QuantisedOperands q(t);
    const int64_t depth = t.OneOf({1, 3, 8, 16, 21});
    const int64_t columns = t.OneOf({2, 7, 12, 37});
    t.ExpectMatches({q.Conv(t.OneOf({1, 1, 3}), depth, columns, t.OneOf({1, 3}))}, "int8 tiled", 4);
  });
}

TEST(DeviceInteger, DepthwiseConv) {
  Sweep(20, [](Trial& t) {
    QuantisedOperands q(t);
    t.ExpectMatches({q.Conv(t.Between(1, 20), 1, 1, 5)}, "int8 depthwise", 4);
  });
}

TEST(DeviceInteger, MatMul) {
  Sweep(12, [](Trial& t) {
    QuantisedOperands q(t);
    const int64_t depth = t.Chance(12) ? 0 : t.OneOf({1, 32, 45, 68});
    const bool is_wide = t.Chance(2);
    const int64_t columns = t.Between(1, is_wide ? 140 : 12);
    const int64_t batch = t.Between(1, 2);
    const ValueId a =
        t.Input(q.Bytes(q.AnyType(), {batch, t.Between(1, is_wide ? 12 : 90), depth}));
    Shape b = {depth, columns};
    Attributes attributes;
    if (t.Chance(3)) {
      b = {columns, depth};
      attributes["transB"] = 1;
    }
    if (t.Chance(3)) b.insert(b.begin(), batch == 1 ? 3 : batch);
    t.ExpectMatches({q.Product(false, a, b, columns, attributes)}, "int8 tiled", 4);
  });
}

TEST(DeviceInteger, ParametersPerRowAreLeftToTheHost) {
  Trial t(1);
  QuantisedOperands q(t);
  const auto bytes = [&](const Shape& shape) { return t.Input(q.Bytes(DataType::kUint8, shape)); };
  t.writer.Add("MatMulInteger", {bytes({3, 4}), bytes({4, 5}), bytes({3})});
  const auto backend = OpenClBackend::Create(TestDevice()).value();
  EXPECT_TRUE(absl::IsUnimplemented(backend->Supports(t.graph, t.graph.nodes.back())));
}

TEST(DeviceInteger, Add) {
  Sweep(12, [](Trial& t) {
    QuantisedOperands q(t);
    const DataType type = q.AnyType();
    Shape a = {t.Between(1, 3), t.Between(1, 20), t.Between(1, 40)};
    Shape b = t.OneOf({a, a, Shape{a[1], 1}, Shape{2, 1, 1, a[2]}, Shape{}});
    if (t.Chance(2)) std::swap(a, b);
    Attributes attributes;
    q.MaybeBound(type, attributes);
    const ValueId sum = t.writer.Add(
        ops::kQuantisedAdd,
        {t.Input(q.Bytes(type, a)), q.Scale(0.1F), q.ZeroPoint(type), t.Input(q.Bytes(type, b)),
         q.Scale(0.1F), q.ZeroPoint(type), q.Scale(0.2F), q.ZeroPoint(type)},
        attributes);
    t.ExpectMatches({sum}, "int8 add");
  });
}

// A division that is one unit off puts many of these on the wrong side.
TEST(DeviceInteger, QuotientsAtAndNextToTiesRoundAlike) {
  Sweep(8, [](Trial& t) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const float scale = t.Chance(4) ? 0.25F : static_cast<float>(t.Between(1, 9999)) * 1e-4F;
    Floats x = {kInfinity, -kInfinity, std::nanf(""), 0, 1e38F};
    for (int level = -140; level < 140; ++level) {
      const float tie = (static_cast<float>(level) + 0.5F) * scale;
      x.insert(x.end(), {std::nextafter(tie, -kInfinity), tie, std::nextafter(tie, kInfinity)});
    }
    const ValueId y =
        t.writer.Add("QuantizeLinear", {t.Input(Tensor::Vector(x)), t.Input(Tensor::Scalar(scale)),
                                        QuantisedOperands(t).ZeroPoint(DataType::kInt8)});
    t.ExpectMatches({y}, "quantise", 0);
  });
}

TEST(DeviceInteger, QuantiseAndDequantiseByAxisOrBlock) {
  Sweep(16, [](Trial& t) {
    QuantisedOperands q(t);
    const Shape shape = {t.Between(1, 4), t.Between(2, 9), t.Between(1, 7)};
    const int64_t axis = t.Between(0, 2);
    const int64_t block = t.Chance(3) ? t.Between(1, 4) : 0;
    Shape parameters = t.Chance(4) ? Shape{} : Shape{shape[axis]};
    if (block > 0) {
      parameters = shape;
      parameters[axis] = DivideUp(shape[axis], block);
    }
    const Attributes attributes{{"axis", axis}, {"block_size", block}};
    const DataType type = t.OneOf({DataType::kUint8, DataType::kInt8, DataType::kInt16});
    const auto convert = [&](std::string_view op_type, ValueId input) {
      return t.writer.Add(
          op_type, {input, q.Scale(0.01F, parameters), q.ZeroPoint(type, parameters)}, attributes);
    };
    const ValueId y = convert("QuantizeLinear", t.Input(shape));
    t.ExpectMatches({y, convert("DequantizeLinear", y)}, "dequantise", 0);
  });
}

TEST(DeviceInteger, DequantiseWideIntegersToHalves) {
  Trial t(1);
  QuantisedOperands q(t);
  const ValueId x = t.Input(q.Bytes(DataType::kInt32, {23}));
  t.tolerance = 0;
  t.ExpectMatches(
      {t.writer.Add("DequantizeLinear", {x, q.Scale(1e-6F), q.ZeroPoint(DataType::kInt32)},
                    {{"output_dtype", static_cast<int64_t>(DataType::kFloat16)}})},
      "dequantise");
}

TEST(DeviceInteger, DynamicQuantise) {
  Sweep(12, [](Trial& t) {
    const Tensor x = t.Random({t.OneOf({1, 70, 20001}) + t.Between(0, 16)}, t.Chance(6) ? 0 : 5);
    const auto shift = static_cast<float>(t.OneOf({-6, 0, 0, 2, 6}));
    for (float& element : x.elements<float>()) element += shift;
    if (t.Chance(3)) x.elements<float>().back() = std::nanf("");
    t.tolerance = 0;
    t.ExpectMatches(t.writer.AddMany("DynamicQuantizeLinear", {t.Input(x)}, {}, 3),
                    "dynamic quantise", 0);
  });
}

TEST(DeviceInteger, MaxPool) {
  Sweep(8, [](Trial& t) {
    QuantisedOperands q(t);
    const Shape image = {t.Between(1, 2), t.Between(1, 18), t.Between(5, 9), t.Between(5, 9)};
    t.ExpectMatches({t.writer.Add("MaxPool", {t.Input(q.Bytes(q.AnyType(), image))},
                                  {{"kernel_shape", Ints{3, 2}},
                                   {"strides", Ints{t.Between(1, 2), t.Between(1, 2)}},
                                   {"dilations", Ints{1, t.Between(1, 2)}},
                                   {"ceil_mode", t.Between(0, 1)},
                                   {"pads", Ints{1, 0, t.Between(0, 1), 1}}})},
                    "int8 pool");
  });
}

}  // namespace
}  // namespace sennit::opencl
