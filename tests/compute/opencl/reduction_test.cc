#include <algorithm>
#include <limits>

#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

using FloatLimits = std::numeric_limits<float>;

Tensor RandomAround(Trial& t, const Shape& shape, float mean, float scale = 1) {
  Tensor x = t.Random(shape, scale);
  for (float& element : x.elements<float>()) element += mean;
  return x;
}

// Whole numbers in [-4, 4], so that there are ties.
Tensor FewValues(Trial& t, const Shape& shape, DataType type) {
  const Tensor whole = Tensor::Allocate(DataType::kInt64, shape).value();
  for (int64_t& element : whole.elements<int64_t>()) element = t.Between(-4, 4);
  Tensor x = Tensor::Allocate(type, shape).value();
  ConvertElements(whole, x);
  return x;
}

ValueId AddReduce(Trial& t, std::string_view op_type, ValueId x, const Ints& axes) {
  return t.writer.Add(op_type, {x, t.writer.Constant(Tensor::Vector(axes))},
                      {{"keepdims", t.Between(0, 1)}});
}

TEST(OpenClReduce, EveryFunctionOverAnyAxes) {
  Sweep(30, [](Trial& t) {
    Shape shape;
    Ints axes;
    for (int64_t axis = 0, rank = t.Between(1, 4); axis < rank; ++axis) {
      shape.push_back(t.Chance(12) ? 0 : t.OneOf({1, 2, 3, 4, 7}));
      if (t.Chance(2)) axes.push_back(axis);
    }
    const Tensor elements = RandomAround(t, shape, 1, 0.1F);
    if (elements.element_count() > 0 && t.Chance(3)) {
      elements.elements<float>().back() = t.OneOf({FloatLimits::quiet_NaN(), -1.F});
    }
    const ValueId x = t.Input(elements);
    std::vector<ValueId> outputs;
    for (const std::string function :
         {"Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare", "LogSum"}) {
      outputs.push_back(AddReduce(t, "Reduce" + function, x, axes));
    }
    t.ExpectMatches(outputs, "");
  });
}

TEST(OpenClReduce, LogSumExpDoesNotOverflow) {
  Trial t(1);
  const Tensor x = t.Random({3, 37}, 200);
  std::fill_n(x.elements<float>().begin(), 38, -FloatLimits::infinity());
  x.elements<float>().back() = FloatLimits::infinity();
  t.ExpectMatches({AddReduce(t, "ReduceLogSumExp", t.Input(x), {1})}, "reduce");
}

TEST(OpenClReduce, FewLongLines) {
  Sweep(4, [](Trial& t) {
    const auto shape = t.OneOf<Shape>({{2, 9001, 1}, {1, 8500, 4}, {1, 3001, 3}});
    const ValueId x = t.Input(RandomAround(t, shape, 1));
    t.ExpectMatches({AddReduce(t, "ReduceMean", x, {1}), AddReduce(t, "ReduceL2", x, {})},
                    "reduce");
  });
}

TEST(OpenClReduce, IntegersAndFlags) {
  Trial t(1);
  t.only = "64x4";
  const ValueId narrow = t.Input(FewValues(t, {3, 2, 21}, DataType::kInt32));
  const ValueId empty = t.Input(FewValues(t, {3, 0}, DataType::kInt32));
  const ValueId flags = t.Input(FewValues(t, {9, 5}, DataType::kBool));
  std::vector<ValueId> outputs = {AddReduce(t, "ReduceMin", flags, {1})};
  for (const std::string function : {"Sum", "Mean", "Prod", "Min", "Max", "L1", "SumSquare"}) {
    outputs.push_back(AddReduce(t, "Reduce" + function, narrow, {0, 2}));
    outputs.push_back(AddReduce(t, "Reduce" + function, empty, {1}));
  }
  t.ExpectMatches(outputs, "reduce");
}

TEST(OpenClArgExtreme, TiesAndNaN) {
  Sweep(10, [](Trial& t) {
    const bool floats = !t.Chance(4);
    const auto shape = floats ? t.OneOf<Shape>({{3, 7, 5}, {2, 70, 1}, {1, 2500, 1}}) : Shape{4, 9};
    const Tensor x = FewValues(t, shape, floats ? DataType::kFloat32 : DataType::kInt32);
    if (floats && t.Chance(2)) x.elements<float>()[5] = FloatLimits::quiet_NaN();
    const Attributes attributes = {{"axis", int64_t{1}}, {"select_last_index", t.Between(0, 1)}};
    const ValueId input = t.Input(x);
    t.only = "64x4";
    t.ExpectMatches(
        {t.writer.Add("ArgMax", {input}, attributes), t.writer.Add("ArgMin", {input}, attributes)},
        "rank");
  });
}

TEST(OpenClSoftmax, AnyAxis) {
  Sweep(16, [](Trial& t) {
    const Tensor x = t.Random({t.Between(1, 3), t.Between(1, 20), t.OneOf({1, 5, 12, 76})}, 30);
    x.elements<float>()[0] =
        t.OneOf({FloatLimits::infinity(), -FloatLimits::infinity(), 1e3F, 0.F});
    const bool logarithm = t.Chance(2);
    t.only = "64x";
    t.ExpectMatches({t.writer.Add(logarithm ? "LogSoftmax" : "Softmax", {t.Input(x)},
                                  {{"axis", t.Between(-1, 1)}})},
                    "softmax", logarithm ? 1 : 1e-32F);
  });
}

TEST(OpenClSoftmax, LongLinesThatAreMostlyHidden) {
  Trial t(1);
  const Tensor x = t.Random({2, 9000}, 10);
  std::fill_n(x.elements<float>().begin(), 6000, -FloatLimits::infinity());
  t.only = "64x";
  t.ExpectMatches({t.writer.Add("Softmax", {t.Input(x)}),
                   t.writer.Add("Softmax", {t.Input(Shape{300, 20})}, {{"axis", int64_t{0}}})},
                  "softmax", 1e-32F);
}

// With a mean this far from 0, a variance taken from the sum of squares would be useless.
constexpr float kFarMean = 100;
// Such inputs are themselves only good to 1e-5 of their deviation.
constexpr float kFarFloor = 10;

TEST(OpenClNormalisation, LayerAndRms) {
  Sweep(20, [](Trial& t) {
    const Shape shape{t.OneOf({1, 9}), t.Between(1, 3), t.OneOf({0, 5, 32, 77, 384})};
    const auto operand = [&] {
      return t.Weights(t.OneOf<Shape>({{shape[2]}, {shape[1], shape[2]}, {shape[1], 1}, {}}));
    };
    std::vector<ValueId> inputs = {t.Input(RandomAround(t, shape, kFarMean)), operand()};
    const bool centred = !t.Chance(3);
    if (centred && t.Chance(2)) inputs.push_back(operand());
    t.ExpectMatches(t.writer.AddMany(centred ? "LayerNormalization" : "RMSNormalization", inputs,
                                     {{"axis", t.Between(1, 2)}}, centred ? t.Between(1, 3) : 1),
                    "", kFarFloor);
  });
}

TEST(OpenClNormalisation, GroupAndInstance) {
  Sweep(10, [](Trial& t) {
    const int64_t groups = t.Between(1, 2);
    const int64_t channels = groups * t.Between(1, 3);
    const auto [rows, columns] =
        t.OneOf<std::array<int64_t, 2>>({{1, 6}, {5, 7}, {3, 8}, {92, 91}});
    const std::vector<ValueId> inputs = {
        t.Input(RandomAround(t, {rows > 5 ? 1 : 2, channels, rows, columns}, kFarMean)),
        t.Weights({channels}), t.Weights({channels})};
    t.only = "64x";
    t.ExpectMatches(
        {t.Chance(2) ? t.writer.Add("InstanceNormalization", inputs)
                     : t.writer.Add("GroupNormalization", inputs, {{"num_groups", groups}})},
        "group norm", kFarFloor);
  });
}

TEST(OpenClNormalisation, MeanVariance) {
  Trial t(1);
  t.ExpectMatches({t.writer.Add("MeanVarianceNormalization", {t.Input(Shape{3, 2, 5, 3})})},
                  "reduce");
}

TEST(OpenClNormalisation, LpAndLrn) {
  Sweep(8, [](Trial& t) {
    const Tensor elements = t.Random({2, t.Between(1, 9), t.OneOf({3, 8})}, 3);
    std::ranges::fill(elements.elements<float>().first(elements.element_count() / 2), 0);
    const ValueId x = t.Input(elements);
    t.only = "64x";
    t.small_device = false;
    t.ExpectMatches(
        {t.writer.Add("LpNormalization", {x}, {{"axis", t.Between(1, 2)}, {"p", t.Between(1, 2)}}),
         t.writer.Add("LRN", {x}, {{"size", t.Between(1, 6)}, {"alpha", 0.5F}})},
        "lp norm");
  });
}

}  // namespace
}  // namespace sennit::opencl
