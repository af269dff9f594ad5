#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

constexpr float kInfinite = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();

// Keeps a sum of this many products near 1.
float ScaleForDepth(int64_t depth) { return 1 / std::sqrt(static_cast<float>(depth + 1)); }

struct WindowCase {
  Shape input;
  Ints kernel;
  Ints strides = Ints(kernel.size(), 1);
  Ints dilations = Ints(kernel.size(), 1);
  Ints pads = Ints(2 * kernel.size(), 0);

  Attributes ToAttributes() const {
    return {
        {"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }
};

// One or two axes. A convolution's pads may be so wide that a window sees nothing else.
WindowCase AnyWindow(Trial& t, int64_t channels, bool wide_pads) {
  const size_t axes = t.Chance(4) ? 1 : 2;
  WindowCase window{.input = {t.Between(1, 2), channels}, .kernel = Ints(axes)};
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t kernel = window.kernel[axis] = t.Between(1, 5);
    window.strides[axis] = t.Between(1, 3);
    window.dilations[axis] = t.Chance(4) ? 2 : 1;
    window.pads[axis] = t.Between(0, wide_pads ? kernel : kernel - 1);
    window.pads[axes + axis] = t.Between(0, wide_pads ? kernel : kernel - 1);
    window.input.push_back(((kernel - 1) * window.dilations[axis]) +
                           t.Between(1, axis + 1 == axes ? 19 : 4));
  }
  return window;
}

// Adds `op_type` with a random bias, residual and activation.
ValueId AddWithAnyTail(Trial& t, std::string_view op_type, ValueId x, ValueId weights,
                       Attributes attributes, std::optional<int64_t> bias_length) {
  const Shape output = t.ShapeOf(t.writer.Add(op_type, {x, weights}, attributes));
  const ValueId bias = bias_length && !t.Chance(3) ? t.Weights({*bias_length}) : kNoValue;
  const ValueId residual = t.Chance(2) ? t.Input(output) : kNoValue;
  t.AnyActivation().Write(attributes);
  return t.writer.Add(op_type, {x, weights, bias, residual}, attributes);
}

void CheckConv(Trial& t, const WindowCase& window, int64_t outputs, int64_t groups,
               std::string_view kernel) {
  Shape weights{outputs, window.input[1] / groups};
  weights.insert(weights.end(), window.kernel.begin(), window.kernel.end());
  Attributes attributes = window.ToAttributes();
  attributes["group"] = groups;
  const ValueId x = t.Input(window.input);
  const ValueId w = t.Weights(weights, ScaleForDepth(ElementCount(weights) / outputs));
  t.ExpectMatches({AddWithAnyTail(t, ops::kFusedConv, x, w, attributes, outputs)}, kernel);
}

TEST(CpuConv, AnyWindowAndGroups) {
  Sweep(60, [](Trial& t) {
    const int64_t groups = t.OneOf({1, 1, 2, 3});
    const WindowCase window = AnyWindow(t, groups * t.Between(1, 15), true);
    CheckConv(t, window, groups * t.Between(2, 70 / groups), groups, "");
  });
}

TEST(CpuConv, FewInputChannels) {
  Sweep(8, [](Trial& t) {
    const int64_t size = t.OneOf({3, 7});
    const WindowCase window{.input = {2, t.OneOf({2, 5}), 9, t.Between(20, 37)},
                            .kernel = {size, size},
                            .strides = {2, 2},
                            .pads = Ints(4, t.Between(0, size / 2))};
    CheckConv(t, window, 20, 1, "indirect by rows");
  });
}

TEST(CpuConv, Stem) {
  Sweep(20, [](Trial& t) {
    WindowCase window = AnyWindow(t, t.OneOf({1, 3}), true);
    window.kernel.back() = t.Between(2, 4);
    window.strides.back() = t.Between(1, 2);
    window.dilations.back() = 1;
    window.input.back() = t.Chance(6) ? t.Between(250, 270) : t.Between(30, 60);
    CheckConv(t, window, t.Between(14, 70), 1, "stem");
  });
}

TEST(CpuConv, Pointwise) {
  Sweep(20, [](Trial& t) {
    const int64_t groups = t.Between(1, 2);
    const WindowCase window{
        .input = {t.Between(1, 2), groups * t.Between(2, 20), t.Between(1, 18), t.Between(1, 18)},
        .kernel = {1, 1}};
    CheckConv(t, window, groups * t.Between(1, 50), groups, "pointwise");
  });
}

TEST(CpuConv, DeeperThanOneSlab) {
  Sweep(6, [](Trial& t) {
    const WindowCase window{
        .input = {1, t.OneOf({130, 1100}), 3, 3}, .kernel = {3, 3}, .pads = {1, 0, 1, 1}};
    CheckConv(t, window, 9, 1, "indirect");
  });
}

TEST(CpuConv, Depthwise) {
  Sweep(40, [](Trial& t) {
    const int64_t channels = t.Between(2, 40);
    CheckConv(t, AnyWindow(t, channels, true), channels, channels, "depthwise");
  });
}

TEST(CpuConv, DepthwiseWithWeightsInRegisters) {
  Sweep(24, [](Trial& t) {
    const int64_t dilation = t.OneOf({1, 1, 2, 4});
    const int64_t size = t.OneOf({3, 5});
    const WindowCase window{.input = {1, t.Between(15, 36), t.Between(1, 6), t.Between(1, 35)},
                            .kernel = {size, size},
                            .strides = Ints(2, t.Between(1, 2)),
                            .dilations = Ints(2, dilation),
                            .pads = Ints(4, size / 2 * dilation)};
    CheckConv(t, window, window.input[1], window.input[1], "depthwise");
  });
}

TEST(CpuConv, DepthwiseWithAMultiplier) {
  Sweep(8, [](Trial& t) {
    const int64_t channels = t.Between(2, 12);
    CheckConv(t, AnyWindow(t, channels, true), channels * t.Between(2, 5), channels, "depthwise");
  });
}

TEST(CpuConv, LongFilter) {
  Sweep(6, [](Trial& t) {
    const WindowCase window{.input = {t.Between(1, 2), t.Between(1, 2), t.Between(500, 900)},
                            .kernel = {t.Between(200, 230)},
                            .strides = {t.Between(1, 2)},
                            .pads = {t.Between(0, 9), t.Between(0, 9)}};
    CheckConv(t, window, 1, 1, "planar");
  });
}

// The wider the vectors, the more of these are planar.
TEST(CpuConv, FewOutputChannels) {
  Sweep(30, [](Trial& t) {
    WindowCase window = AnyWindow(t, t.Between(1, 18), true);
    window.kernel.back() += 4;
    window.input.back() += t.Between(30, 100);
    CheckConv(t, window, t.Between(1, 9), 1, "");
  });
}

TEST(CpuConv, Transposed) {
  Sweep(40, [](Trial& t) {
    const int64_t groups = t.OneOf({1, 1, 2, 3});
    const int64_t outputs = t.Chance(2) ? t.Between(1, 3) : t.Between(4, 20);
    const WindowCase window = AnyWindow(t, groups * t.Between(1, 6), false);
    Shape weights{window.input[1], outputs};
    weights.insert(weights.end(), window.kernel.begin(), window.kernel.end());
    Attributes attributes = window.ToAttributes();
    attributes["group"] = groups;
    Ints extra;
    for (const int64_t stride : window.strides) extra.push_back(t.Between(0, stride - 1));
    attributes["output_padding"] = extra;
    const ValueId x = t.Input(window.input);
    const ValueId w = t.Weights(weights, 0.2F);
    const ValueId bias = t.Chance(3) ? kNoValue : t.Weights({groups * outputs});
    t.ExpectMatches({t.writer.Add("ConvTranspose", {x, w, bias}, attributes)}, "transposed");
  });
}

TEST(CpuMatMul, EveryTileShape) {
  Trial t(1);
  std::vector<ValueId> outputs;
  for (int64_t rows = 1; rows <= 9; ++rows) {
    const int64_t depth = t.Between(1, 13);
    const ValueId a = t.Input(Shape{rows, depth});
    for (const int64_t columns : {1, 2, 3, 4, 7, 8, 11, 16, 17, 32, 47, 48, 49, 64, 65}) {
      outputs.push_back(t.writer.Add("MatMul", {a, t.Constant({depth, columns})}));
    }
  }
  t.ExpectMatches(outputs, "gemm");
}

TEST(CpuMatMul, BatchesVectorsAndTails) {
  Sweep(60, [](Trial& t) {
    const int64_t depth = t.Chance(8) ? 0 : t.Between(1, 20);
    const int64_t columns = t.Between(1, 70);
    const bool transpose = t.Chance(2);
    auto a = t.OneOf<Shape>({{}, {}, {1}, {3}, {2, 1}, {2, 3}});
    auto b = t.OneOf<Shape>({{}, {}, {1}, {3}, {2, 1}, {2, 3}});
    a.insert(a.end(), {t.Between(1, 14), depth});
    b.insert(b.end(), {transpose ? columns : depth, transpose ? depth : columns});
    if (t.Chance(8)) a = {depth};
    if (t.Chance(8)) b = {depth};
    const ValueId x = t.Input(a);
    const ValueId w = t.Weights(b, ScaleForDepth(depth));
    const Attributes attributes{{"transB", int64_t{transpose}}, {"alpha", t.OneOf({1.F, -0.5F})}};
    const auto bias = b.size() > 1 ? std::optional(columns) : std::nullopt;
    t.ExpectMatches({AddWithAnyTail(t, ops::kFusedMatMul, x, w, attributes, bias)}, "gemm");
  });
}

TEST(CpuMatMul, LargerThanOneTask) {
  Sweep(8, [](Trial& t) {
    const auto size = t.OneOf<Shape>({{500, 17, 70}, {1, 1100, 200}, {14, 600, 135}});
    const ValueId a = t.Input(Shape{size[0], size[1]});
    const ValueId b = t.Weights({size[1], size[2]}, ScaleForDepth(size[1]));
    t.ExpectMatches({AddWithAnyTail(t, ops::kFusedMatMul, a, b, {}, size[2])}, "gemm");
  });
}

TEST(CpuMatMul, Gemm) {
  Sweep(8, [](Trial& t) {
    const ValueId a = t.Input(Shape{5, 9});
    const ValueId b = t.Weights({21, 9});
    const ValueId c = t.Weights(t.OneOf<Shape>({{21}, {1, 21}, {5, 21}}));
    t.ExpectMatches({t.writer.Add("Gemm", {a, b, c}, {{"transB", int64_t{1}}, {"alpha", 2.F}})},
                    "gemm");
  });
}

TEST(CpuMatMul, ClipKeepsNan) {
  Trial t(1);
  const ValueId a = t.Input(Tensor::Of<float>({3, 1}, {kNotANumber, kInfinite, 1}));
  Attributes relu;
  ops::Activation{ops::Activation::Kind::kClip, 0, kInfinite}.Write(relu);
  t.ExpectMatches({t.writer.Add(ops::kFusedMatMul, {a, t.Constant({1, 19})}, relu)}, "gemm");
}

TEST(CpuPool, AnyWindow) {
  Sweep(50, [](Trial& t) {
    const WindowCase window = AnyWindow(t, t.Between(1, 85), false);
    const bool max = t.Chance(2);
    Attributes attributes = window.ToAttributes();
    attributes["ceil_mode"] = t.Between(0, 1);
    if (!max) attributes["count_include_pad"] = t.Between(0, 1);
    const Tensor x = t.Random(window.input);
    x.elements<float>()[t.Between(0, x.element_count() - 1)] = kNotANumber;
    t.ExpectMatches({t.writer.Add(max ? "MaxPool" : "AveragePool", {t.Input(x)}, attributes)},
                    "pool");
  });
}

TEST(CpuPool, GlobalAndReductions) {
  Sweep(6, [](Trial& t) {
    const ValueId x = t.Input(Shape{2, t.OneOf({5, 300}), t.Between(1, 7), t.Between(1, 7)});
    const ValueId axes = t.writer.Constant(Tensor::Vector(t.OneOf<Ints>({{0}, {2}, {1, 2}})));
    t.ExpectMatches({t.writer.Add("GlobalAveragePool", {x}), t.writer.Add("GlobalMaxPool", {x}),
                     t.writer.Add("ReduceMean", {x, axes}), t.writer.Add("ReduceSum", {x, axes})},
                    "pool", 10);
  });
}

// Both signs of every magnitude, and the values that are not numbers.
Tensor WideRangeOfFloats() {
  std::vector<float> values{0, kInfinite, -kInfinite, kNotANumber, 1e30F, -1e30F, 88.7F};
  for (int step = -700; step < 300; ++step) {
    const float magnitude = std::exp(static_cast<float>(step) / 50);
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return Tensor::Vector(values);
}

TEST(CpuElementwise, FunctionsKeepTheirRelativeAccuracy) {
  for (const char* name :
       {"Relu", "LeakyRelu", "Sigmoid", "Tanh", "Abs", "Neg", "Reciprocal", "Sqrt", "Exp", "Erf"}) {
    SCOPED_TRACE(name);
    Trial t(1);
    t.ExpectMatches({t.writer.Add(name, {t.Input(WideRangeOfFloats())})}, "", 1e-32F);
  }
}

TEST(CpuElementwise, GatedActivations) {
  Trial t(1);
  const ValueId x = t.Input(t.Random({3, 4099}, 12));
  const ValueId six = t.writer.Constant(Tensor::Scalar(6.F));
  t.ExpectMatches({t.writer.Add("HardSigmoid", {x}), t.writer.Add("HardSwish", {x}),
                   t.writer.Add("Clip", {x, kNoValue, six}), t.writer.Add("Gelu", {x}),
                   t.writer.Add("Gelu", {x}, {{"approximate", std::string("tanh")}})},
                  "chain", 0.1F);
}

TEST(CpuElementwise, Broadcasting) {
  Sweep(60, [](Trial& t) {
    const Shape full{t.Between(1, 3), t.Between(1, 9), t.Between(1, 30), t.Between(1, 70)};
    const auto operand = [&] {
      Shape shape(full.begin() + (t.Chance(3) ? t.Between(0, 4) : 0), full.end());
      for (int64_t& extent : shape) extent = t.Chance(4) ? 1 : extent;
      return t.Input(shape);
    };
    const char* name = t.OneOf({"Add", "Sub", "Mul", "Div", "PRelu"});
    const ValueId a = name[0] == 'P' ? t.Input(full) : operand();
    t.ExpectMatches({t.writer.Add(name, {a, operand()})}, "chain", 0);
  });
}

TEST(CpuMovement, Transpose) {
  Sweep(40, [](Trial& t) {
    Shape shape{t.Between(2, 90), t.Between(2, 90), t.Between(1, 3), t.Between(1, 3)};
    Ints perm(shape.size());
    std::iota(perm.begin(), perm.end(), 0);
    for (int64_t i = 1; i < std::ssize(perm); ++i) {
      std::swap(perm[i], perm[t.Between(0, i)]);
      std::swap(shape[i], shape[t.Between(0, i)]);
    }
    t.ExpectMatches({t.writer.Add("Transpose", {t.Input(shape)}, {{"perm", perm}})}, "", 0);
  });
}

TEST(CpuMovement, ConcatAndSplit) {
  Sweep(10, [](Trial& t) {
    const Attributes axis{{"axis", t.OneOf<int64_t>({1, -1})}};
    const ValueId x = t.Input(Shape{40, 12, 12});
    const ValueId sizes = t.writer.Constant(Tensor::Vector(Ints{5, 0, 7}));
    const std::vector<ValueId> parts = t.writer.AddMany("Split", {x, sizes}, axis, 3);
    t.ExpectMatches({t.writer.Add("Concat", {parts[2], x, parts[1], parts[0]}, axis)}, "copy", 0);
  });
}

}  // namespace
}  // namespace sennit::cpu
