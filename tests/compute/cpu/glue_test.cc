#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/lowering/layout.h"
#include "gtest/gtest.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

ValueId ListOf(Trial& t, const Ints& values) { return t.writer.Constant(Tensor::Vector(values)); }

ValueId CastTo(Trial& t, ValueId x, DataType type) {
  return t.writer.Add("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

Tensor RandomOfType(Trial& t, DataType type, const Shape& shape, float scale = 100) {
  const Tensor tensor = Tensor::Allocate(type, shape).value();
  ConvertElements(t.Random(shape, scale), tensor);
  return tensor;
}

// One axis is long enough for vectors and threads.
Shape AnyRaggedShape(Trial& t, int64_t rank) {
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(t.Between(1, 5));
  shape[t.Between(0, rank - 1)] = t.Between(1, 300);
  return shape;
}

ValueId InputOfAnyWidth(Trial& t, const Shape& shape) {
  using enum DataType;
  return t.Input(RandomOfType(t, t.OneOf({kInt8, kInt16, kFloat32, kInt64}), shape));
}

TEST(CpuGlue, TransposeOfAnyWidth) {
  Sweep(30, [](Trial& t) {
    Ints perm{0, 1, 2, 3};
    for (int64_t i = 1; i < 4; ++i) std::swap(perm[i], perm[t.Between(0, i)]);
    const ValueId x = InputOfAnyWidth(t, AnyRaggedShape(t, 4));
    const ValueId pairs = InputOfAnyWidth(t, {t.Between(2, 200), 2, t.Between(2, 40)});
    t.ExpectMatches({t.writer.Add("Transpose", {x}, {{"perm", perm}}),
                     t.writer.Add("Transpose", {pairs}, {{"perm", Ints{0, 2, 1}}})},
                    "", 0);
  });
}

TEST(CpuGlue, SliceExpandAndTile) {
  Sweep(40, [](Trial& t) {
    const Shape shape = AnyRaggedShape(t, 4);
    Ints starts;
    Ints ends;
    Ints steps;
    Ints expanded{2};
    Ints repeats;
    for (const int64_t extent : shape) {
      steps.push_back(t.OneOf({1, 1, 2, 3, -1, -2}));
      starts.push_back(t.Chance(2) ? 0 : t.Between(0, extent - 1));
      ends.push_back(steps.back() > 0 ? extent : -extent - 1);
      expanded.push_back(extent == 1 ? t.Between(1, 9) : 1);
      repeats.push_back(t.Between(1, 2));
    }
    const ValueId x = InputOfAnyWidth(t, shape);
    t.ExpectMatches(
        {t.writer.Add("Slice", {x, ListOf(t, starts), ListOf(t, ends), kNoValue, ListOf(t, steps)}),
         t.writer.Add("Expand", {x, ListOf(t, expanded)}),
         t.writer.Add("Tile", {x, ListOf(t, repeats)})},
        "strided copy", 0);
  });
}

TEST(CpuGlue, BlockShuffles) {
  Sweep(8, [](Trial& t) {
    const int64_t block = t.Between(1, 3);
    const ValueId x = InputOfAnyWidth(t, {2, 2 * block * block, t.Between(1, 4), t.Between(1, 20)});
    const std::string mode = t.OneOf({"DCR", "CRD"});
    const ValueId y = t.writer.Add("DepthToSpace", {x}, {{"blocksize", block}, {"mode", mode}});
    t.ExpectMatches({y, t.writer.Add("SpaceToDepth", {y}, {{"blocksize", block}})}, "", 0);
  });
}

TEST(CpuGlue, ConcatAndSplitOfAnyWidth) {
  Sweep(20, [](Trial& t) {
    Shape shape = t.Chance(4) ? Shape{2, 3, 3000} : AnyRaggedShape(t, 3);
    const int64_t axis = t.Between(1, 2);
    shape[0] += 1;
    const int64_t cut = t.Between(0, shape[axis]);
    const ValueId x = InputOfAnyWidth(t, shape);
    const std::vector<ValueId> parts =
        t.writer.AddMany("Split", {x, ListOf(t, {cut, shape[axis] - cut})}, {{"axis", axis}}, 2);
    t.ExpectMatches({t.writer.Add("Concat", {parts[1], x, parts[0]}, {{"axis", axis}})}, "copy", 0);
  });
}

TEST(CpuGlue, Gather) {
  Sweep(30, [](Trial& t) {
    const Shape shape = AnyRaggedShape(t, 3);
    const int64_t axis = t.Between(0, 2);
    Ints indices(t.OneOf({1, 7, 40}));
    for (int64_t& index : indices) index = t.Between(-shape[axis], shape[axis] - 1);
    const ValueId list =
        CastTo(t, t.Input(Tensor::Vector(indices)), t.OneOf({DataType::kInt32, DataType::kInt64}));
    t.ExpectMatches({t.writer.Add("Gather", {InputOfAnyWidth(t, shape), list}, {{"axis", axis}})},
                    "gather", 0);
  });
}

TEST(CpuGlue, Pad) {
  Sweep(40, [](Trial& t) {
    const Shape shape = AnyRaggedShape(t, 3);
    Ints pads;
    for (size_t i = 0; i < 6; ++i) {
      pads.push_back(t.Chance(2) ? 0 : t.Between(-(shape[i % 3] - 1) / 2, 10));
    }
    const ValueId x = InputOfAnyWidth(t, shape);
    const ValueId value =
        t.Chance(2) ? kNoValue : t.Input(RandomOfType(t, t.graph.info(x).type, {}));
    const std::string mode = t.OneOf({"constant", "constant", "reflect", "edge", "wrap"});
    t.ExpectMatches({t.writer.Add("Pad", {x, ListOf(t, pads), value}, {{"mode", mode}})}, "remap",
                    0);
  });
}

TEST(CpuGlue, Resize) {
  Sweep(30, [](Trial& t) {
    const Shape shape = AnyRaggedShape(t, 3);
    Ints sizes;
    for (const int64_t extent : shape)
      sizes.push_back(t.Chance(3) ? extent : t.Between(1, 2 * extent));
    const std::string mode = t.OneOf({"nearest", "linear", "cubic"});
    const Attributes attributes{{"mode", mode},
                                {"antialias", mode == "nearest" ? 0 : t.Between(0, 1)}};
    t.ExpectMatches({t.writer.Add("Resize", {t.Input(shape), kNoValue, kNoValue, ListOf(t, sizes)},
                                  attributes)},
                    "");
  });
}

TEST(CpuGlue, ReductionsOverAnyAxes) {
  Sweep(40, [](Trial& t) {
    const Shape shape = AnyRaggedShape(t, 4);
    Ints axes;
    for (int64_t axis = 0; axis < 4; ++axis) {
      if (t.Chance(2)) axes.push_back(axis);
    }
    const Tensor floats = t.Random(shape);
    if (t.Chance(3)) floats.elements<float>()[t.Between(0, floats.element_count() - 1)] = NAN;
    const ValueId x = t.Input(floats);
    const ValueId integers =
        t.Input(RandomOfType(t, t.OneOf({DataType::kInt32, DataType::kInt64}), shape, 4));
    std::vector<ValueId> outputs;
    for (const char* name : {"ReduceMean", "ReduceL1", "ReduceL2", "ReduceProd", "ReduceMax"}) {
      outputs.push_back(t.writer.Add(name, {x, ListOf(t, axes)}));
    }
    for (const char* name : {"ReduceSum", "ReduceMin"}) {
      outputs.push_back(t.writer.Add(name, {integers, ListOf(t, axes)}));
    }
    const Attributes scan{{"axis", t.Between(0, 3)}, {"select_last_index", t.Between(0, 1)}};
    outputs.push_back(t.writer.Add("ArgMax", {x}, scan));
    outputs.push_back(t.writer.Add("ArgMin", {integers}, scan));
    t.ExpectMatches(outputs, "reduce");
  });
}

TEST(CpuGlue, FunctionsKeepTheirRelativeAccuracy) {
  constexpr float kLargest = std::numeric_limits<float>::infinity();
  std::vector<float> values{0, 1, kLargest, -kLargest, NAN, 1e-40F, 0.5F, 2.5F};
  for (int step = -500; step < 200; ++step) {
    const float magnitude = std::exp(static_cast<float>(step) / 50);
    values.insert(values.end(), {magnitude, -magnitude});
  }
  for (const char* name : {"Log", "Softplus", "Mish", "Elu", "Selu", "Softsign", "Floor", "Ceil",
                           "Round", "Sin", "Cos", "IsNaN", "Atan"}) {
    SCOPED_TRACE(name);
    Trial t(1);
    t.ExpectMatches({t.writer.Add(name, {t.Input(Tensor::Vector(values))})}, "chain", 1e-32F);
  }
  for (const float exponent : {2.F, 3.F, 0.5F, -0.75F, -2.F, 0.F}) {
    SCOPED_TRACE(exponent);
    Trial t(1);
    const ValueId x = t.Input(Tensor::Vector(values));
    const ValueId power = t.writer.Constant(Tensor::Scalar(exponent));
    t.ExpectMatches({t.writer.Add("Pow", {x, power})}, "chain", 1e-32F);
  }
}

TEST(CpuGlue, ChainsBroadcastAndChangeType) {
  Sweep(50, [](Trial& t) {
    using enum DataType;
    const DataType type = t.OneOf({kFloat32, kInt32, kInt64});
    const Shape full = t.Chance(5) ? Shape{3, 2, 2500} : AnyRaggedShape(t, 4);
    const auto operand = [&] {
      Shape shape(full.begin() + (t.Chance(3) ? t.Between(0, 3) : 0), full.end());
      for (int64_t& extent : shape) extent = t.Chance(4) ? 1 : extent;
      return t.Input(RandomOfType(t, type, shape, 4));
    };
    GraphWriter& w = t.writer;
    ValueId y = w.Add(t.OneOf({"Min", "Max"}), {operand(), operand(), operand()});
    y = w.Add(t.OneOf({"Add", "Sub", "Mul"}), {operand(), y});
    y = w.Add(t.OneOf({"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}),
              {y, operand()});
    y = w.Add(t.OneOf({"And", "Or", "Xor"}), {w.Add("Not", {y}), CastTo(t, operand(), kBool)});
    y = w.Add("Where", {y, operand(), operand()});
    t.ExpectMatches({CastTo(t, y, t.OneOf({kFloat32, kFloat16, kInt8, kInt32, kInt64}))}, "chain",
                    0);
  });
}

TEST(CpuGlue, ChannelNorms) {
  Sweep(8, [](Trial& t) {
    const Shape channels{t.Between(1, 20)};
    const ValueId x = t.Input(Shape{2, channels[0], 3, t.Between(1, 20)});
    const ValueId variance = t.writer.Add("Exp", {t.Weights(channels)});
    t.ExpectMatches(
        {t.writer.Add("BatchNormalization",
                      {x, t.Weights(channels), t.Weights(channels), t.Weights(channels), variance}),
         t.writer.Add("LRN", {x}, {{"size", t.Between(2, 5)}, {"alpha", 0.5F}})},
        "chain");
  });
}

TEST(CpuGlue, HalvesRoundOnlyAtCasts) {
  Trial t(1);
  const ValueId x = CastTo(t, t.Input(t.Random({3, 37}, 1000)), DataType::kFloat16);
  const ValueId factors = t.writer.Constant(RandomOfType(t, DataType::kFloat16, {37}));
  t.ExpectMatches(
      {CastTo(t, t.writer.Add("Neg", {x}), DataType::kFloat32), t.writer.Add("Mul", {x, factors})},
      "chain", 0);
}

ValueId AddPointwise(Trial& t, ValueId x, int64_t channels) {
  return t.writer.Add("Conv", {x, t.Constant({12, channels, 1, 1}, 0.3F)});
}

// The Transposes that move pixels once `output` is lowered.
int64_t LayoutChanges(const Trial& t, ValueId output) {
  Graph graph = t.graph;
  graph.outputs.push_back({"y", output});
  EXPECT_TRUE(LowerToChannelsLast(graph).ok());
  return std::ranges::count_if(graph.nodes, [](const Node& node) {
    return node.op_type() == "Transpose" && std::get<Ints>(node.attributes.at("perm"))[1] != 1;
  });
}

TEST(CpuGlue, ChannelsLastPassesThroughResizePadAndSlice) {
  Trial t(1);
  GraphWriter& w = t.writer;
  const ValueId x = t.Input(t.Random({2, 3, 5, 6}), Dims{w.Symbol("n"), 3, w.Symbol("h"), 6});
  ValueId y = AddPointwise(t, x, 3);
  y = w.Add("Resize", {y, kNoValue, w.Constant(Tensor::Vector(Floats{1, 1, 2, 1.5F}))},
            {{"mode", "linear"}});
  y = w.Add("Pad", {y, ListOf(t, {0, 1, 2, 3, 0, 0, 1, 0})}, {{"mode", "reflect"}});
  y = w.Add("Slice", {y, ListOf(t, {0, 2, 1}), ListOf(t, {9, 9, -1})});
  y = w.Add("Mul", {y, w.Add("Expand", {t.Constant({}), w.Add("Shape", {y}, {{"start", 3}})})});
  y = w.Add("ArgMax", {AddPointwise(t, y, 7)}, {{"axis", 1}, {"keepdims", 0}});
  EXPECT_EQ(LayoutChanges(t, y), 1);
  t.ExpectMatches({y}, "interpolate");
}

TEST(CpuGlue, ChannelsLastPassesThroughShuffles) {
  Sweep(12, [](Trial& t) {
    GraphWriter& w = t.writer;
    const int64_t n = t.Between(1, 2);
    const int64_t groups = t.Between(2, 4);
    ValueId y = AddPointwise(t, t.Input(Shape{n, 3, 4, 5}), 3);
    y = w.Add("Reshape", {y, ListOf(t, {n, groups, -1, 20})});
    y = w.Add("Transpose", {y}, {{"perm", Ints{0, 2, 1, 3}}});
    y = AddPointwise(t, w.Add("Reshape", {y, ListOf(t, {n, 12, 4, 5})}), 12);
    y = w.Add("Reshape", {y, ListOf(t, {n, -1, groups, 4, 5})});
    y = w.Add("Transpose", {y}, {{"perm", Ints{0, 2, 1, 3, 4}}});
    y = w.Add("Gather", {y, w.Constant(Tensor::Scalar(int64_t{1}))}, {{"axis", 1}});
    y = w.Add("Reshape", {AddPointwise(t, y, 12 / groups), ListOf(t, {0, 0, -1})});
    y = w.Add("Transpose", {y}, {{"perm", Ints{0, 2, 1}}});
    EXPECT_EQ(LayoutChanges(t, y), 1);
    t.ExpectMatches({y}, "gather");
  });
}

// Whatever the shapes, the layout never shows in the result.
TEST(CpuGlue, AnyReshapeAndTransposeOfAnImage) {
  Sweep(60, [](Trial& t) {
    GraphWriter& w = t.writer;
    const int64_t n = t.Between(1, 2);
    const Ints split =
        t.OneOf<Ints>({{n, 3, 4, 2, 2}, {n, 2, 6, 1, 4}, {n * 3, 1, 2, 2, 4}, {n, 3, 2, 4, 2}});
    Ints perm{0, 1, 2, 3, 4};
    std::swap(perm[t.Between(0, 4)], perm[t.Between(0, 4)]);
    ValueId y = AddPointwise(t, t.Input(Shape{n, 3, 2, 2}), 3);
    y = w.Add("Transpose", {w.Add("Reshape", {y, ListOf(t, split)})}, {{"perm", perm}});
    t.ExpectMatches({w.Add("Reshape", {y, ListOf(t, {n, 12, 2, 2})})}, "");
  });
}

}  // namespace
}  // namespace sennit::cpu
