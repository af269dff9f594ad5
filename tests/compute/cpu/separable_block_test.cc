#include <gtest/gtest.h>

#include <cmath>

#include "graph/ops/convolution.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

constexpr std::string_view kBlockKernel = "separable block";

// A convolution with constant weights, any activation, and perhaps a bias.
ValueId AddStage(Trial& t, ValueId x, const Shape& weights, Attributes attributes = {},
                 ValueId residual = kNoValue) {
  const float scale = 1 / std::sqrt(static_cast<float>(weights[1] * weights[2] * weights[3]));
  const ValueId w = t.Constant(weights, scale);
  const ValueId bias = t.Chance(4) ? kNoValue : t.Constant({weights[0]});
  t.AnyActivation().Write(attributes);
  return t.writer.Add(ops::kFusedConv, {x, w, bias, residual}, attributes);
}

ValueId AddPointwiseStage(Trial& t, ValueId x, int64_t outputs, ValueId residual = kNoValue) {
  return AddStage(t, x, {outputs, t.ShapeOf(x)[1], 1, 1}, {}, residual);
}

ValueId AddSameDepthwiseStage(Trial& t, ValueId x, ValueId residual = kNoValue) {
  const int64_t channels = t.ShapeOf(x)[1];
  return AddStage(t, x, {channels, 1, 3, 3}, {{"group", channels}, {"pads", Ints(4, 1)}}, residual);
}

// Pads may be so wide that a window sees nothing else, and strides may skip rows.
ValueId AddAnyDepthwiseStage(Trial& t, ValueId x) {
  const Shape input = t.ShapeOf(x);
  Shape weights{input[1], 1};
  Ints strides;
  Ints dilations;
  Ints pads(4);
  for (const size_t axis : {0, 1}) {
    weights.push_back(t.OneOf({2, 3, 3, 5}));
    strides.push_back(t.OneOf({1, 1, 2, 3}));
    dilations.push_back(t.OneOf({1, 1, 2}));
    const int64_t reach = ((weights.back() - 1) * dilations.back()) + 1;
    pads[axis] = t.Between(0, reach);
    pads[axis + 2] = std::max(t.Between(0, reach), reach - input[axis + 2] - pads[axis]);
  }
  return AddStage(
      t, x, weights,
      {{"group", input[1]}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}});
}

TEST(CpuSeparableBlock, AnyStagesAndWindow) {
  Sweep(40, [](Trial& t) {
    ValueId y =
        t.Input(Shape{t.Between(1, 2), t.Between(2, 9), t.Between(1, 14), t.Between(1, 45)});
    const bool expands = !t.Chance(4);
    if (expands) y = AddPointwiseStage(t, y, t.Between(2, 36));
    y = AddAnyDepthwiseStage(t, y);
    if (!expands || !t.Chance(4)) y = AddPointwiseStage(t, y, t.Between(1, 20));
    t.ExpectMatches({y}, kBlockKernel);
  });
}

// Threads divide the channels of the short images, and the rows of the tall ones.
TEST(CpuSeparableBlock, SeveralChunksWithItsInputAsTheResidual) {
  Sweep(8, [](Trial& t) {
    const ValueId x = t.Input(Shape{1, 5, t.OneOf({4, 30}), t.Between(5, 9)});
    const ValueId y = AddSameDepthwiseStage(t, AddPointwiseStage(t, x, t.Between(130, 150)));
    t.ExpectMatches({t.Chance(4) ? y : AddPointwiseStage(t, y, 5, x)}, kBlockKernel);
  });
}

TEST(CpuSeparableBlock, LeavesOutStagesThatOthersReadOrAddTo) {
  Sweep(2, [](Trial& t) {
    const ValueId x = t.Input(Shape{1, 6, 5, 7});
    const ValueId shared = AddPointwiseStage(t, x, 6);
    ValueId y = AddPointwiseStage(t, AddSameDepthwiseStage(t, shared), 6);
    y = AddSameDepthwiseStage(t, AddPointwiseStage(t, y, 6, x));
    y = AddSameDepthwiseStage(t, AddPointwiseStage(t, AddPointwiseStage(t, y, 6), 6), x);
    t.ExpectMatches({shared, AddPointwiseStage(t, y, 4)}, kBlockKernel);
  });
}

}  // namespace
}  // namespace sennit::cpu
