#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "compute/executor/executable.h"
#include "graph/ops/convolution.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

// Keeps outputs near 1.
ValueId AddFilters(Trial& t, ValueId x, int64_t outputs, int64_t size) {
  const int64_t inputs = t.ShapeOf(x)[1];
  return t.Constant({outputs, inputs, size, size},
                    1 / std::sqrt(static_cast<float>(inputs * size * size)));
}

ValueId AddSquareConv(Trial& t, ValueId x, int64_t outputs, int64_t size) {
  return t.writer.Add("Conv", {x, AddFilters(t, x, outputs, size)}, {{"pads", Ints(4, size / 2)}});
}

// An image that is not a raw input.
ValueId AddFeatures(Trial& t, const Shape& shape) {
  return AddSquareConv(t, t.Input(Shape{shape[0], 2, shape[2], shape[3]}), shape[1], 1);
}

void CheckWinograd(Trial& t, const Shape& output, int64_t channels, std::string_view kernel) {
  const Ints pads{t.Between(0, 2), t.Between(0, 2), t.Between(0, 1), t.Between(0, 1)};
  const ValueId x = AddFeatures(t, {output[0], channels, output[2] + 2 - pads[0] - pads[2],
                                    output[3] + 2 - pads[1] - pads[3]});
  Attributes attributes{{"pads", pads}};
  t.AnyActivation().Write(attributes);
  const ValueId filters = AddFilters(t, x, output[1], 3);
  const ValueId bias = t.Chance(3) ? kNoValue : t.Weights({output[1]});
  const ValueId residual = t.Chance(2) ? kNoValue : t.Input(output);
  t.ExpectMatches({t.writer.Add(ops::kFusedConv, {x, filters, bias, residual}, attributes)},
                  kernel);
}

TEST(CpuWinograd, LargeTiles) {
  Sweep(10, [](Trial& t) {
    const Shape output{2, t.Between(13, 70), t.Between(7, 8), t.Between(19, 20)};
    CheckWinograd(t, output, t.Between(24, 35), "winograd F(4,3)");
  });
}

TEST(CpuWinograd, MiddleTiles) {
  Sweep(8, [](Trial& t) {
    const Shape output{3, t.Between(13, 70), t.Between(5, 6), t.OneOf({6, 9})};
    CheckWinograd(t, output, t.Between(40, 50), "winograd F(3,3)");
  });
}

TEST(CpuWinograd, SmallTiles) {
  Sweep(8, [](Trial& t) {
    const Shape output{t.Between(4, 5), t.Between(13, 70), 2, t.OneOf({7, 8, 10})};
    CheckWinograd(t, output, t.Between(40, 50), "winograd F(2,3)");
  });
}

TEST(CpuWinograd, SeveralBlocksAndPanels) {
  Trial t(1);
  CheckWinograd(t, {1, 66, 38, 43}, 17, "winograd");
}

TEST(CpuWinograd, WeightsDoNotGrowForAFewPixels) {
  Trial t(1);
  t.ExpectMatches({AddSquareConv(t, AddFeatures(t, {1, 64, 1, 2}), 64, 3)}, "indirect");
}

// One infinity in an image of this shape reaches nine pixels of a plain 3x3 convolution.
constexpr int64_t kMarkedChannels = 32;
constexpr int64_t kMarkedSide = 16;
constexpr int64_t kPlainReach = 9;

// Counts the pixels that are not finite after `front` and a 3x3 convolution.
int64_t ReachOfAnInfinity(ValueId (*front)(Trial& t, ValueId x), bool winograd) {
  Trial t(1);
  const Tensor image = t.Random({1, kMarkedChannels, kMarkedSide, kMarkedSide});
  image.elements<float>()[(7 * kMarkedSide) + 7] = std::numeric_limits<float>::infinity();
  t.writer.Output("y", AddSquareConv(t, front(t, t.Input(image)), kMarkedChannels, 3));
  const auto executable =
      Executable::Create(t.graph, CreateBackend("cpu").value(), {.winograd = winograd}).value();
  const Tensor output = executable->Run(std::vector{image}).value()[0];
  return std::ranges::count_if(output.elements<float>(),
                               [](float element) { return !std::isfinite(element); }) /
         kMarkedChannels;
}

TEST(CpuWinograd, CanBeSwitchedOff) {
  const auto layer = [](Trial& t, ValueId x) { return AddSquareConv(t, x, kMarkedChannels, 1); };
  EXPECT_GT(ReachOfAnInfinity(layer, true), kPlainReach);
  EXPECT_EQ(ReachOfAnInfinity(layer, false), kPlainReach);
}

TEST(CpuWinograd, StaysOffRawInputs) {
  EXPECT_EQ(ReachOfAnInfinity([](Trial& /*t*/, ValueId x) { return x; }, true), kPlainReach);

  const auto preprocess = [](Trial& t, ValueId x) {
    GraphWriter& w = t.writer;
    x = w.Add("Transpose", {x}, {{"perm", Ints{0, 1, 3, 2}}});
    x = w.Add("Pad", {x, w.Constant(Tensor::Vector(Ints{0, 0, 2, 2, 0, 0, 2, 2}))});
    x = w.Add("Cast", {x}, {{"to", static_cast<int64_t>(DataType::kFloat32)}});
    return w.Add("Sub", {t.Constant({kMarkedChannels, 1, 1}), x});
  };
  EXPECT_EQ(ReachOfAnInfinity(preprocess, true), kPlainReach);

  const auto skip = [](Trial& t, ValueId x) {
    return t.writer.Add(ops::kFusedConv, {x, AddFilters(t, x, kMarkedChannels, 1), kNoValue, x});
  };
  EXPECT_EQ(ReachOfAnInfinity(skip, true), kPlainReach);
}

TEST(CpuJoinedConvs, WriteIntoTheConcatenation) {
  Sweep(6, [](Trial& t) {
    const ValueId x = AddFeatures(t, {t.Between(1, 2), 24, 12, t.Between(14, 16)});
    const int64_t channels = t.Between(1, 20);
    Attributes attributes;
    t.AnyActivation().Write(attributes);
    const ValueId filters = AddFilters(t, x, channels, 1);
    std::vector<ValueId> parts{
        t.writer.Add(ops::kFusedConv, {x, filters, t.Weights({channels})}, attributes),
        AddSquareConv(t, x, t.Between(20, 40), 3), AddSquareConv(t, x, t.Between(1, 5), 5)};
    std::rotate(parts.begin(), parts.begin() + t.Between(0, 2), parts.end());
    t.ExpectMatches({t.writer.Add("Concat", parts, {{"axis", int64_t{1}}})}, " | ");
  });
}

TEST(CpuJoinedConvs, OtherAxesAndSharedPartsAreCopied) {
  for (const bool shared : {false, true}) {
    Trial t(1);
    const ValueId x = t.Input(Shape{2, 3, 4, 5});
    const std::vector<ValueId> parts{AddSquareConv(t, x, 6, 1), AddSquareConv(t, x, 6, 3)};
    std::vector<ValueId> outputs{
        t.writer.Add("Concat", parts, {{"axis", int64_t{shared ? 1 : 3}}})};
    if (shared) outputs.push_back(parts[0]);
    t.ExpectMatches(outputs, "copy");
  }
}

}  // namespace
}  // namespace sennit::cpu
