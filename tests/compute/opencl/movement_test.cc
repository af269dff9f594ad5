#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "tests/compute/opencl/typed_operands.h"

namespace sennit::opencl::typed {
namespace {

ValueId AnyWidthInput(Trial& t, const Shape& shape) {
  using enum DataType;
  return RandomInput(t, t.OneOf({kInt8, kFloat16, kFloat32, kInt64}), shape);
}

Ints AnyPermutation(Trial& t, int64_t rank) {
  Ints permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  for (int64_t i = 1; i < rank; ++i) std::swap(permutation[i], permutation[t.Between(0, i)]);
  return permutation;
}

// The last axis of `shape` runs over `extents`.
ValueId AnyIndices(Trial& t, const Shape& shape, const Shape& extents,
                   DataType type = DataType::kInt64) {
  Ints indices(ElementCount(shape));
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t extent = extents[i % extents.size()];
    indices[i] = t.Between(-extent, extent - 1);
  }
  return t.Input(Converted(Tensor::Of(shape, indices), type));
}

TEST(OpenClMovement, TransposesAnyAxes) {
  Sweep(30, [](Trial& t) {
    const ValueId x = AnyWidthInput(t, RaggedShape(t, 4));
    t.ExpectMatches({t.writer.Add("Transpose", {x}, {{"perm", AnyPermutation(t, 4)}})}, "", 0);
  });
}

TEST(OpenClMovement, TransposesInTiles) {
  Sweep(10, [](Trial& t) {
    const Shape shape{t.Between(1, 2), t.Between(12, 70), t.Between(1, 2), t.Between(12, 70)};
    const ValueId x = RandomInput(t, t.OneOf({DataType::kFloat16, DataType::kFloat32}), shape);
    const Ints perm = t.OneOf<Ints>({{0, 2, 3, 1}, {3, 2, 0, 1}, {0, 3, 2, 1}});
    t.ExpectMatches({t.writer.Add("Transpose", {x}, {{"perm", perm}})}, "tiled transpose", 0);
  });
}

TEST(OpenClMovement, TransposesTheHighestRank) {
  Trial t(1);
  Shape shape(kMaxRank, 1);
  std::fill_n(shape.begin() + 2, 11, 2);
  t.ExpectMatches({t.writer.Add("Transpose", {t.Input(shape)})}, "strided copy", 0);
}

TEST(OpenClMovement, SliceExpandAndTile) {
  Sweep(30, [](Trial& t) {
    const Shape shape = RaggedShape(t, 3);
    Ints starts;
    Ints ends;
    Ints steps;
    Ints expanded{2};
    for (const int64_t extent : shape) {
      steps.push_back(t.OneOf<int64_t>({1, 1, 1, 2, 3, -1, -2, INT64_MAX}));
      starts.push_back(t.Chance(2) ? 0 : t.Between(0, extent - 1));
      ends.push_back(steps.back() > 0 ? extent : -extent - 1);
      expanded.push_back(extent == 1 ? t.Between(1, 9) : 1);
    }
    const ValueId x = AnyWidthInput(t, shape);
    t.ExpectMatches(
        {t.writer.Add("Slice", {x, List(t, starts), List(t, ends), kNoValue, List(t, steps)}),
         t.writer.Add("Expand", {x, List(t, expanded)}),
         t.writer.Add("Tile", {x, List(t, {t.Between(1, 2), 1, t.Between(1, 3)})})},
        "strided copy", 0);
  });
}

TEST(OpenClMovement, BlockShuffles) {
  Sweep(8, [](Trial& t) {
    const int64_t block = t.Between(2, 3);
    const ValueId x =
        t.Input(Shape{2, 2 * block * block, t.Between(1, 4), (2 * t.Between(0, 4)) + 1});
    const std::string mode = t.OneOf({"DCR", "CRD"});
    const ValueId y = t.writer.Add("DepthToSpace", {x}, {{"blocksize", block}, {"mode", mode}});
    t.ExpectMatches({y, t.writer.Add("SpaceToDepth", {y}, {{"blocksize", block}})}, "", 0);
  });
}

TEST(OpenClMovement, FillsWhatAnInputDescribes) {
  Trial t(1);
  const auto scalar = [&](float value) { return t.Input(Tensor::Scalar(value)); };
  t.ExpectMatches({t.writer.Add("ConstantOfShape", {t.Input(Tensor::Vector(Ints{7, 301}))},
                                {{"value", Tensor::Vector(Floats{2.5F})}}),
                   t.writer.Add("Range", {scalar(3), scalar(-90), scalar(-0.75F)})},
                  "fill", 0);
}

TEST(OpenClMovement, ConcatAndSplit) {
  Sweep(30, [](Trial& t) {
    Shape shape = RaggedShape(t, 3);
    shape[0] += 1;
    const int64_t axis = t.Between(1, 2);
    Ints sizes(t.OneOf({2, 3, 19}));
    for (int64_t& size : sizes) size = t.Between(0, 3);
    sizes.back() += 1;
    shape[axis] = std::reduce(sizes.begin(), sizes.end());
    const ValueId x = AnyWidthInput(t, shape);
    std::vector<ValueId> parts =
        t.writer.AddMany("Split", {x, List(t, sizes)}, {{"axis", axis}}, sizes.size());
    std::swap(parts.front(), parts.back());
    parts.insert(parts.begin() + 1, x);
    t.ExpectMatches({t.writer.Add("Concat", parts, {{"axis", axis - 3}})}, "split; concat", 0);
  });
}

TEST(OpenClMovement, Gathers) {
  Sweep(30, [](Trial& t) {
    GraphWriter& w = t.writer;
    const Shape shape = RaggedShape(t, 3);
    const ValueId x = AnyWidthInput(t, shape);
    const int64_t axis = t.Between(0, 2);
    const DataType type = t.OneOf({DataType::kInt32, DataType::kInt64});
    const ValueId slices = AnyIndices(t, t.OneOf<Shape>({{}, {7}, {2, 3}}), {shape[axis]}, type);

    Shape picked = shape;
    picked[t.Between(0, 2)] = 1;
    picked[axis] = t.Between(1, 5);
    const ValueId elements = AnyIndices(t, picked, {shape[axis]}, type);

    const int64_t depth = t.Between(1, 3 - axis);
    Shape places(shape.begin(), shape.begin() + axis);
    places.insert(places.end(), {t.Between(1, 4), depth});
    const ValueId tuples = AnyIndices(t, places, {&shape[axis], &shape[axis] + depth});
    t.ExpectMatches({w.Add("Gather", {x, slices}, {{"axis", axis}}),
                     w.Add("GatherElements", {x, elements}, {{"axis", axis}}),
                     w.Add("GatherND", {x, tuples}, {{"batch_dims", axis}})},
                    "gather", 0);
  });
}

TEST(OpenClMovement, Scatters) {
  Sweep(8, [](Trial& t) {
    const int64_t rows = t.Between(3, 9);
    const int64_t columns = t.OneOf({3, 8});
    const ValueId x = t.Input(Shape{rows, columns});
    Ints order = AnyPermutation(t, rows);
    order.resize(t.Between(0, rows));
    for (int64_t& row : order) row -= t.Chance(2) ? rows : 0;
    const int64_t count = std::ssize(order);
    const ValueId indices = t.Input(Tensor::Of({count, 1}, order));
    t.ExpectMatches({t.writer.Add("ScatterND", {x, indices, t.Input(Shape{count, columns})}),
                     t.writer.Add("ScatterElements", {x, indices, t.Input(Shape{count, 1})})},
                    "scatter", 0);
  });
}

TEST(OpenClMovement, AnIndexOutOfRangeFailsTheRun) {
  for (const int64_t index : Ints{5, -6, int64_t{1} << 32, INT64_MIN}) {
    Trial t(1);
    const Tensor indices = Tensor::Vector(Ints{0, index, 4});
    const ValueId y = t.writer.Add("Gather", {t.Constant({5, 4}), t.Input(indices)});
    const absl::Status status = RunOnDevice(t, y, {indices});
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr("an index in [-5, 5)"));
  }
}

TEST(OpenClMovement, Pad) {
  Sweep(40, [](Trial& t) {
    const Shape shape = RaggedShape(t, 3);
    Ints pads;
    for (size_t i = 0; i < 6; ++i) {
      pads.push_back(i > 0 && t.Chance(2) ? 0 : t.Between(-(shape[i % 3] - 1) / 2, 5));
    }
    const ValueId x = AnyWidthInput(t, shape);
    const ValueId value = t.Chance(3) ? kNoValue : RandomInput(t, t.graph.info(x).type, {});
    const std::string mode = t.OneOf({"constant", "constant", "reflect", "edge", "wrap"});
    t.ExpectMatches({t.writer.Add("Pad", {x, List(t, pads), value}, {{"mode", mode}})}, "remap", 0);
  });
}

TEST(OpenClMovement, PadsAnEmptyTensor) {
  Trial t(1);
  const ValueId y =
      t.writer.Add("Pad", {t.Input(Shape{0, 4}), List(t, {2, 0, 1, 0}), t.Input(Shape{})});
  t.ExpectMatches({y}, "remap", 0);
}

TEST(OpenClMovement, Trilu) {
  Sweep(8, [](Trial& t) {
    const ValueId diagonal = t.Chance(3) ? kNoValue : t.Input(Tensor::Scalar(t.Between(-3, 3)));
    t.ExpectMatches({t.writer.Add("Trilu", {t.Input(RaggedShape(t, t.Between(2, 3))), diagonal},
                                  {{"upper", t.Between(0, 1)}})},
                    "triangle", 0);
  });
}

TEST(OpenClMovement, Resize) {
  Sweep(40, [](Trial& t) {
    const Shape shape = RaggedShape(t, t.Between(1, 4));
    Ints sizes;
    for (const int64_t extent : shape) {
      sizes.push_back(t.Chance(2) ? extent : t.Between(1, extent + 4));
    }
    const std::string mode = t.OneOf({"nearest", "linear", "linear", "cubic"});
    const std::string coordinates =
        t.OneOf({"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"});
    const Attributes attributes{{"mode", mode},
                                {"coordinate_transformation_mode", coordinates},
                                {"antialias", mode == "nearest" ? 0 : t.Between(0, 1)}};
    t.ExpectMatches(
        {t.writer.Add("Resize", {t.Input(shape), kNoValue, kNoValue, List(t, sizes)}, attributes)},
        "");
  });
}

// Doubling small integers blends them in sixteenths, which FP16 holds exactly.
TEST(OpenClMovement, ResizeOfHalves) {
  Trial t(1);
  const Tensor integers = Converted(t.Random({2, 3, 5, 8}, 20), DataType::kInt8);
  const ValueId x = t.Input(Converted(integers, DataType::kFloat16));
  t.ExpectMatches({t.writer.Add("Resize", {x, kNoValue, kNoValue, List(t, {2, 6, 10, 8})},
                                {{"mode", "linear"}})},
                  "interpolate");
}

TEST(OpenClMovement, ResizeKeepsAnInfinityFromItsUnweightedNeighbours) {
  Trial t(1);
  const ValueId x = t.Input(Tensor::Vector(Floats{1, INFINITY, 2, 3}));
  const Attributes attributes{{"mode", "linear"}, {"coordinate_transformation_mode", "asymmetric"}};
  t.ExpectMatches({t.writer.Add("Resize", {x, kNoValue, kNoValue, List(t, {8})}, attributes)},
                  "interpolate");
}

TEST(OpenClMovement, RunningTotals) {
  Sweep(16, [](Trial& t) {
    const DataType type = t.OneOf({DataType::kFloat32, DataType::kInt64});
    const ValueId x = RandomInput(t, type, RaggedShape(t, 3), type == DataType::kInt64 ? 100 : 1);
    const ValueId axis = t.writer.Constant(Tensor::Scalar(t.Between(-3, 2)));
    const Attributes attributes{{"exclusive", t.Between(0, 1)}, {"reverse", t.Between(0, 1)}};
    t.ExpectMatches({t.writer.Add(t.OneOf({"CumSum", "CumProd"}), {x, axis}, attributes)}, "scan");
  });
}

}  // namespace
}  // namespace sennit::opencl::typed
