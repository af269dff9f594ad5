// Most tests keep to one tile and to clips, as each other choice is another program to build.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "compute/lowering/channels_last.h"
#include "compute/opencl/product/tiling.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

// It fits the small device.
constexpr const char* kUsualTile = "32x32x16";
constexpr const char* kUsualSplitTile = "32x32x16/1 split";

// Keeps outputs near 1.
float WeightScale(int64_t depth) { return 1 / std::sqrt(static_cast<float>(depth + 1)); }

ops::Activation AnyClip(Trial& t) {
  return t.Chance(2) ? ops::Activation{} : ops::Activation{ops::Activation::Kind::kClip, -0.25, 1};
}

// Images enter and leave channels-last, so that lowering leaves no Transpose to run.
ValueId ImageInput(Trial& t, const Tensor& channels_last) {
  return t.writer.Add("Transpose", {t.Input(channels_last)},
                      {{"perm", ToChannelsFirst(channels_last.rank())}});
}

ValueId ImageInput(Trial& t, const Shape& shape) {
  return ImageInput(t, t.Random(Permute(shape, ToChannelsLast(shape.size()))));
}

void ExpectImageMatches(Trial& t, ValueId image, std::string_view kernel) {
  const Ints permutation = ToChannelsLast(t.ShapeOf(image).size());
  t.ExpectMatches({t.writer.Add("Transpose", {image}, {{"perm", permutation}})}, kernel);
}

// Adds a fused node with or without a bias and a residual.
ValueId AddWithTail(Trial& t, std::string_view fused, ValueId x, ValueId weights,
                    Attributes attributes, int64_t columns, ops::Activation activation) {
  Graph probe = t.graph;
  GraphWriter writer(probe);
  const Shape output = writer.info(writer.Add(fused, {x, weights}, attributes)).shape().value();
  activation.Write(attributes);
  const ValueId bias = t.Chance(3) ? kNoValue : t.Weights({columns});
  ValueId residual = kNoValue;
  if (t.Chance(2)) residual = fused == ops::kFusedConv ? ImageInput(t, output) : t.Input(output);
  return t.writer.Add(fused, {x, weights, bias, residual}, attributes);
}

// With any strides, dilations and pads.
ValueId AddAnyConv(Trial& t, size_t axes, int64_t groups, int64_t channels, int64_t columns) {
  Shape input{t.Between(1, 3), groups * channels};
  Shape weights{groups * columns, channels};
  Ints strides, dilations, pads(2 * axes);
  for (size_t axis = 0; axis < axes; ++axis) {
    weights.push_back(t.Between(axis == 0 ? 2 : 1, 3));
    strides.push_back(t.Between(1, 2));
    dilations.push_back(t.Between(1, 2));
    input.push_back(t.Between(5, 11));
  }
  for (int64_t& pad : pads) pad = t.Between(0, 2);
  const ValueId x = ImageInput(t, input);
  return AddWithTail(
      t, ops::kFusedConv, x, t.Weights(weights, WeightScale(4 * channels)),
      {{"group", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}},
      groups * columns, AnyClip(t));
}

ValueId AddAnyMatMul(Trial& t, Shape a, Shape b, int64_t rows, int64_t depth, int64_t columns,
                     ops::Activation activation) {
  const bool transposed = t.Chance(2);
  a.insert(a.end(), {rows, depth});
  b.insert(b.end(), {transposed ? columns : depth, transposed ? depth : columns});
  const ValueId x = t.Input(a);
  return AddWithTail(t, ops::kFusedMatMul, x, t.Weights(b, WeightScale(depth)),
                     {{"transB", int64_t{transposed}}, {"alpha", t.OneOf({1.0F, -0.5F})}}, columns,
                     activation);
}

ValueId AddSquareConv(Trial& t, ValueId x, int64_t columns, int64_t size) {
  const int64_t channels = t.ShapeOf(x)[1];
  const ValueId weights =
      t.Constant({columns, channels, size, size}, WeightScale(channels * size * size));
  return t.writer.Add("Conv", {x, weights}, {{"pads", Ints(4, size / 2)}});
}

TEST(OpenClProduct, EveryTileCrossesItsEdges) {
  ProductProblem problem;
  problem.channels = problem.columns = 1;
  for (const ProductTiling& tiling : RankTilings(problem, TestDevice())) {
    const ProductTile& tile = tiling.tile;
    SCOPED_TRACE(tiling.name());
    Trial t(tile.rows + tile.columns + tile.depth);
    t.small_device = false;
    t.only = "gemm " + tiling.name();
    t.ExpectMatches({AddAnyMatMul(t, {}, {}, tile.rows + t.Between(1, 7), (2 * tile.depth) + 4,
                                  tile.columns + 4, AnyClip(t))},
                    t.only);
  }
}

TEST(OpenClProduct, BroadcastsBatches) {
  Sweep(24, [](Trial& t) {
    t.only = kUsualTile;
    Shape a, b;
    for (int64_t axes = t.Between(0, 2); axes > 0; --axes) {
      const int64_t extent = t.Between(2, 3);
      if (!a.empty() || t.Chance(2)) a.push_back(t.Chance(3) ? 1 : extent);
      b.push_back(t.Chance(3) ? 1 : extent);
    }
    t.ExpectMatches(
        {AddAnyMatMul(t, a, b, t.Between(1, 35), t.Between(1, 40), t.Between(1, 35), AnyClip(t))},
        "gemm");
  });
}

TEST(OpenClProduct, TakesVectorsAndNoDepth) {
  const std::vector<std::pair<Shape, Shape>> cases{{{7}, {7}},       {{7}, {2, 7, 5}},
                                                   {{2, 3, 7}, {7}}, {{3, 0}, {0, 5}},
                                                   {{0, 7}, {7, 5}}, {{2, 3, 0}, {2, 0, 5}}};
  for (uint64_t seed = 0; const auto& [a, b] : cases) {
    Trial t(++seed);
    t.only = kUsualTile;
    const ValueId x = t.Input(a);
    t.ExpectMatches({t.writer.Add("MatMul", {x, t.Weights(b)})}, "");
  }
}

TEST(OpenClProduct, GemmTakesTransposesAndAnyAddend) {
  Sweep(24, [](Trial& t) {
    t.only = kUsualTile;
    const int64_t m = t.Between(1, 9), k = t.Between(1, 20), n = t.Between(1, 9);
    const bool transpose_a = t.Chance(2), transpose_b = t.Chance(2);
    const ValueId a = t.Input(transpose_a ? Shape{k, m} : Shape{m, k});
    const ValueId b = t.Weights(transpose_b ? Shape{n, k} : Shape{k, n});
    const ValueId c =
        t.Chance(6) ? kNoValue : t.Weights(t.OneOf<Shape>({{}, {n}, {1, n}, {m, 1}, {m, n}}));
    t.ExpectMatches({t.writer.Add("Gemm", {a, b, c},
                                  {{"transA", int64_t{transpose_a}},
                                   {"transB", int64_t{transpose_b}},
                                   {"alpha", 0.75F},
                                   {"beta", t.OneOf({1.0F, -2.0F})}})},
                    "gemm");
  });
}

TEST(OpenClProduct, ActivatesWholeSumsWhenTheDepthIsSplit) {
  Sweep(3, [](Trial& t) {
    t.only = kUsualSplitTile;
    t.ExpectMatches({AddAnyMatMul(t, {}, {}, t.Between(1, 3), 4 * t.Between(20, 150), 12,
                                  {ops::Activation::Kind::kGelu})},
                    t.only);
  });
}

TEST(OpenClProduct, ConvolvesWithAnyWindow) {
  Sweep(24, [](Trial& t) {
    t.only = kUsualTile;
    const size_t axes = t.Chance(4) ? 1 : 2;
    const int64_t groups = t.OneOf({1, 1, 2, 3});
    const bool wide = t.Chance(2);
    const int64_t channels = wide ? 4 * t.Between(1, 5) : t.OneOf({2, 3, 7});
    const int64_t columns = wide ? 4 * t.Between(1, 9) : t.OneOf({1, 6, 35});
    ExpectImageMatches(t, AddAnyConv(t, axes, groups, channels, columns), "implicit gemm");
  });
}

TEST(OpenClProduct, SplitsTheWindowsOfGroups) {
  Sweep(3, [](Trial& t) {
    t.only = kUsualSplitTile;
    ExpectImageMatches(t, AddAnyConv(t, 2, 2, 20, 8), t.only);
  });
}

TEST(OpenClProduct, PaddingAndRaggedTilesLeaveInfinitiesWhereTheyAre) {
  Trial t(1);
  t.only = kUsualTile;
  const Tensor image = t.Random({2, 6, 5, 8});
  image.elements<float>().front() = image.elements<float>().back() = INFINITY;
  ExpectImageMatches(t, AddSquareConv(t, ImageInput(t, image), 8, 3), "implicit gemm");
}

void CheckWinograd(Trial& t, int tile) {
  t.only = absl::StrFormat("winograd F(%d,3) %s", tile, kUsualTile);
  const int64_t channels = t.OneOf({8, 20});
  const int64_t columns = t.OneOf({12, 13});
  const Shape input{t.Between(1, 2), 4, t.Between(3, 10), t.Between(3, 10)};
  const ValueId x = AddSquareConv(t, ImageInput(t, input), channels, 1);
  const ValueId weights = t.Constant({columns, channels, 3, 3}, WeightScale(9 * channels));
  const Ints pads{t.Between(0, 2), t.Between(0, 2), t.Between(0, 1), t.Between(0, 1)};
  ExpectImageMatches(
      t, AddWithTail(t, ops::kFusedConv, x, weights, {{"pads", pads}}, columns, AnyClip(t)),
      t.only);
}

TEST(OpenClProduct, WinogradWithSmallTiles) {
  Sweep(5, [](Trial& t) { CheckWinograd(t, 2); });
}

TEST(OpenClProduct, WinogradWithLargeTiles) {
  Sweep(5, [](Trial& t) { CheckWinograd(t, 4); });
}

// Tensors round to 11 bits, and so do short sums where the device has half arithmetic.
void AllowHalves(Trial& t) {
  t.options.precision = Precision::kF16;
  t.tolerance = 4e-3;
}

TEST(OpenClProduct, MultipliesHalves) {
  Sweep(4, [](Trial& t) {
    AllowHalves(t);
    t.only = kUsualTile;
    t.ExpectMatches({AddAnyMatMul(t, {2}, {2}, t.Between(1, 35), 4 * t.Between(1, 200),
                                  4 * t.Between(1, 9), AnyClip(t))},
                    TestDevice().half_arithmetic ? "half gemm" : "gemm");
  });
}

TEST(OpenClProduct, ConvolvesHalves) {
  Sweep(4, [](Trial& t) {
    AllowHalves(t);
    t.only = kUsualTile;
    ExpectImageMatches(t, AddAnyConv(t, 2, 2, 3, 7), "implicit gemm");
  });
}

TEST(OpenClProduct, WinogradTakesHalves) {
  Trial t(1);
  AllowHalves(t);
  CheckWinograd(t, 4);
}

// Its registers may be too few for the largest tiles.
TEST(OpenClProduct, TilesSuitASmallGpu) {
  const DeviceInfo device{
      .is_gpu = true, .compute_units = 2, .largest_group = 128, .local_bytes = 32 << 10};
  ProductProblem problem;
  problem.images = problem.channels = problem.columns = 1024;
  const std::vector<ProductTiling> tilings = RankTilings(problem, device);
  EXPECT_EQ(tilings.front().tile.item_sums(), 32);
  EXPECT_EQ(tilings.front().splits, 1);
  for (const ProductTiling& tiling : tilings) EXPECT_LE(tiling.tile.items(), 128) << tiling.name();
}

// Each asks for Winograd, and must not get it.
TEST(OpenClProduct, WinogradCanBeSwitchedOff) {
  Trial t(1);
  t.only = "winograd";
  t.options.winograd = false;
  const ValueId x = AddSquareConv(t, ImageInput(t, Shape{1, 4, 4, 4}), 8, 1);
  ExpectImageMatches(t, AddSquareConv(t, x, 8, 3), "implicit gemm");
}

TEST(OpenClProduct, WinogradStaysOffRawInputs) {
  Trial t(1);
  t.only = "winograd";
  ExpectImageMatches(t, AddSquareConv(t, ImageInput(t, Shape{1, 8, 4, 4}), 8, 3), "implicit gemm");
}

}  // namespace
}  // namespace sennit::opencl
