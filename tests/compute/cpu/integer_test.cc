// The integer kernels against the reference backend, at every level that has its own.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/compute/cpu/harness.h"
#include "tests/support/quantised_operands.h"

namespace sennit::cpu {
namespace {

// Also keeps the trial to the levels that have integer kernels of their own.
class Quantised : public QuantisedOperands {
 public:
  explicit Quantised(Trial& trial) : QuantisedOperands(trial) {
    trial.isas = AvailableLevels();
    const auto repeats = std::ranges::unique(trial.isas, {}, &Microkernels::integer);
    trial.isas.erase(repeats.begin(), repeats.end());
  }
};

TEST(CpuInteger, PointwiseConv) {
  Sweep(30, [](Trial& t) {
    Quantised q(t);
    t.ExpectMatches({q.Conv(t.OneOf({1, 1, 2}), t.Between(2, 70), t.Between(1, 80), 1)}, "int8", 4);
  });
}

TEST(CpuInteger, GatheredConv) {
  Sweep(40, [](Trial& t) {
    Quantised q(t);
    const int64_t depth = t.OneOf({1, 2, 3, 3, 8, 13});
    t.ExpectMatches({q.Conv(t.OneOf({1, 1, 1, 3}), depth, t.Between(2, 20), 4)}, "int8", 4);
  });
}

TEST(CpuInteger, DepthwiseConv) {
  Sweep(30, [](Trial& t) {
    Quantised q(t);
    t.ExpectMatches({q.Conv(t.Between(2, 40), 1, 1, 5)}, "int8 depthwise", 4);
  });
}

TEST(CpuInteger, Depthwise3x3) {
  Sweep(24, [](Trial& t) {
    Quantised q(t);
    const int64_t channels = t.Between(2, 150);
    const ValueId image =
        t.Input(q.Bytes(q.AnyType(), {1, channels, t.Between(1, 5), t.Between(1, 9)}));
    const Attributes attributes{{"group", channels},
                                {"pads", Ints{1, 1, 1, 1}},
                                {"strides", Ints{t.Between(1, 2), t.Between(1, 2)}}};
    t.ExpectMatches({q.Product(true, image, {channels, 1, 3, 3}, channels, attributes)},
                    "int8 depthwise", 4);
  });
}

TEST(CpuInteger, LargeImagesAreCutIntoTasks) {
  Sweep(1, [](Trial& t) {
    Quantised q(t);
    const ValueId image = t.Input(q.Bytes(q.AnyType(), {1, 33, 61, 60}));
    const Ints pads = {1, 1, 1, 1};
    t.ExpectMatches({q.Product(true, image, {33, 1, 3, 3}, 33, {{"group", 33}, {"pads", pads}}),
                     q.Product(true, image, {3, 33, 2, 1}, 3, {{"pads", pads}})},
                    "int8 depthwise", 4);
  });
}

TEST(CpuInteger, MatMul) {
  Sweep(50, [](Trial& t) {
    Quantised q(t);
    const int64_t depth = t.Chance(12) ? 0 : t.Between(1, 90);
    const int64_t columns = t.Between(1, 140);
    const int64_t batch = t.Between(1, 2);
    const ValueId a = t.Input(q.Bytes(q.AnyType(), {batch, t.Between(1, 26), depth}));
    Shape b = {depth, columns};
    Attributes attributes;
    if (t.Chance(3)) {
      b = {columns, depth};
      attributes["transB"] = 1;
    }
    if (t.Chance(4)) b.insert(b.begin(), batch);
    t.ExpectMatches({q.Product(false, a, b, columns, attributes)}, "int8 matmul", 4);
  });
}

TEST(CpuInteger, ExtremeProductsDoNotSaturate) {
  Trial t(1);
  Quantised q(t);
  const ValueId a = t.Input(q.Integers(DataType::kUint8, {7, 600}, {255, 255}));
  const auto times = [&](int64_t weight) {
    return t.writer.Add(
        "MatMulInteger",
        {a, t.writer.Constant(q.Integers(DataType::kInt8, {600, 17}, {weight, weight}))});
  };
  t.ExpectMatches({times(-128), times(127)}, "int8 matmul");
}

TEST(CpuInteger, MatMulWithFloatTail) {
  Sweep(12, [](Trial& t) {
    Quantised q(t);
    const Shape output = {t.Between(1, 30), t.Between(1, 150)};
    const ValueId a = t.Input(q.Bytes(DataType::kUint8, {output[0], 70}));
    ValueId y =
        t.writer.Add(ops::kQuantisedMatMul, q.FloatsOperands(a, {70, output[1]}, output[1]));
    if (!t.Chance(3)) y = t.writer.Add("Add", {t.Input(output), y});
    if (!t.Chance(3)) y = t.writer.Add(t.OneOf({"Gelu", "Relu"}), {y});
    t.ExpectMatches({y}, "int8 matmul", 4);
  });
}

TEST(CpuInteger, Add) {
  Sweep(20, [](Trial& t) {
    Quantised q(t);
    t.steps = 1;
    const DataType type = q.AnyType();
    Shape a = {t.Between(1, 200), t.Between(1, 200)};
    Shape b = t.OneOf({a, a, Shape{1, a[1]}, Shape{}});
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

TEST(CpuInteger, QuantizeAndDequantize) {
  Sweep(16, [](Trial& t) {
    Quantised q(t);
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const Tensor x = t.Random({t.OneOf({3, 70, 40001}) + t.Between(0, 16)}, 40);
    std::ranges::copy(Floats{kInfinity, -kInfinity, std::nanf("")}, x.elements<float>().begin());
    // Half of these quotients are ties.
    for (float& element : x.elements<float>()) element = std::round(element * 8) / 8;
    const DataType type = q.AnyType();
    const ValueId y = t.writer.Add(
        "QuantizeLinear", {t.Input(x), q.Operand(Tensor::Scalar(0.25F)), q.ZeroPoint(type)});
    t.ExpectMatches({y, t.writer.Add("DequantizeLinear", {y, q.Scale(1), q.ZeroPoint(type)})},
                    "dequantise", 0);
  });
}

TEST(CpuInteger, DynamicQuantize) {
  Sweep(16, [](Trial& t) {
    const Quantised levels(t);
    const Tensor x = t.Random({t.OneOf({1, 70, 60001}) + t.Between(0, 16)}, t.Chance(8) ? 0 : 5);
    const auto shift = static_cast<float>(t.OneOf({-6, 0, 0, 2, 6}));
    for (float& element : x.elements<float>()) element += shift;
    if (t.Chance(3)) x.elements<float>().back() = std::nanf("");
    t.ExpectMatches(t.writer.AddMany("DynamicQuantizeLinear", {t.Input(x)}, {}, 3),
                    "dynamic quantise", 0);
  });
}

TEST(CpuInteger, Pools) {
  Sweep(12, [](Trial& t) {
    Quantised q(t);
    const DataType type = q.AnyType();
    const Shape image = {t.Between(1, 2), t.Between(1, 140), t.Between(5, 9), t.Between(5, 9)};
    const ValueId greatest = t.writer.Add("MaxPool", {t.Input(q.Bytes(type, image))},
                                          {{"kernel_shape", Ints{3, 2}},
                                           {"strides", Ints{t.Between(1, 2), t.Between(1, 2)}},
                                           {"dilations", Ints{1, t.Between(1, 2)}},
                                           {"pads", Ints{1, 0, t.Between(0, 1), 1}}});
    const ValueId reals =
        t.writer.Add("DequantizeLinear", {greatest, q.Scale(0.01F), q.ZeroPoint(type)});
    t.ExpectMatches({greatest, t.writer.Add("GlobalAveragePool", {reals})}, "int8 pool");
  });
}

}  // namespace
}  // namespace sennit::cpu
