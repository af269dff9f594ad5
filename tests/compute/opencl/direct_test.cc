#include <limits>

#include "compute/lowering/channels_last.h"
#include "graph/ops/convolution.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

// A layer whose images enter and leave channels-last, so that lowering leaves no Transpose.
struct SlidingLayer {
  // One or two axes, with pads below the kernel's size.
  static SlidingLayer Any(Trial& t, int64_t channels) {
    SlidingLayer layer{.input = {t.Between(1, 2)}};
    Ints strides;
    Ints dilations;
    for (int64_t axis = t.Chance(4) ? 1 : 0; axis < 2; ++axis) {
      layer.kernel.push_back(t.Between(1, 5));
      strides.push_back(t.Between(1, 3));
      dilations.push_back(t.OneOf({1, 1, 2}));
      layer.input.push_back(((layer.kernel.back() - 1) * dilations.back()) +
                            t.Between(1, axis == 1 ? 13 : 4));
    }
    Ints pads;
    for (size_t i = 0; i < 2 * strides.size(); ++i) {
      pads.push_back(t.Between(0, layer.kernel[i % strides.size()] - 1));
    }
    layer.input.push_back(channels);
    layer.attributes = {{"kernel_shape", layer.kernel},
                        {"strides", strides},
                        {"dilations", dilations},
                        {"pads", pads}};
    return layer;
  }

  static ValueId Image(Trial& t, const Tensor& pixels) {
    return t.writer.Add("Transpose", {t.Input(pixels)}, {{"perm", ToChannelsFirst(pixels.rank())}});
  }
  ValueId Weights(Trial& t, Shape leading) const {
    leading.insert(leading.end(), kernel.begin(), kernel.end());
    return t.Weights(leading, 0.3F);
  }
  ValueId Add(Trial& t, std::string_view op_type, const std::vector<ValueId>& inputs) const {
    return t.writer.Add("Transpose", {t.writer.Add(op_type, inputs, attributes)},
                        {{"perm", ToChannelsLast(input.size())}});
  }

  Shape input;
  Ints kernel = {};
  Attributes attributes = {};
};

void CheckDepthwise(Trial& t, SlidingLayer layer, int64_t multiplier, ops::Activation activation,
                    std::string_view kernel) {
  const int64_t outputs = layer.input.back() * multiplier;
  layer.attributes["group"] = layer.input.back();
  std::vector<ValueId> inputs = {SlidingLayer::Image(t, t.Random(layer.input)),
                                 layer.Weights(t, {outputs, 1})};
  const Shape output = t.ShapeOf(layer.Add(t, "Conv", inputs));
  inputs.push_back(t.Chance(3) ? kNoValue : t.Weights({outputs}));
  if (t.Chance(2)) inputs.push_back(SlidingLayer::Image(t, t.Random(output)));
  activation.Write(layer.attributes);
  t.only = kernel;
  t.ExpectMatches({layer.Add(t, ops::kFusedConv, inputs)}, kernel);
}

TEST(OpenClDepthwise, Tiles) {
  Sweep(12, [](Trial& t) {
    const auto [size, stride, channels] =
        t.OneOf<std::array<int64_t, 3>>({{3, 1, 8}, {3, 2, 12}, {5, 1, 3}, {5, 2, 4}});
    const Ints pads = {t.Between(0, size), t.Between(0, 2), t.Between(0, 2), t.Between(0, size)};
    const SlidingLayer layer{{t.Between(1, 2), t.Between(5, 11), t.Between(5, 11), channels},
                             {size, size},
                             {{"strides", Ints{stride, stride}}, {"pads", pads}}};
    t.small_device = false;
    CheckDepthwise(t, layer, 1, {ops::Activation::Kind::kClip, -0.5, 0.75}, "depthwise tile");
  });
}

TEST(OpenClDepthwise, AnyWindowAndMultiplier) {
  Sweep(20, [](Trial& t) {
    t.small_device = false;
    CheckDepthwise(t, SlidingLayer::Any(t, t.OneOf({3, 8})), t.OneOf({1, 1, 2, 3}),
                   {ops::Activation::Kind::kHardSwish}, "depthwise");
  });
}

TEST(OpenClTransposedConv, AnyWindowAndGroups) {
  Sweep(20, [](Trial& t) {
    const int64_t groups = t.Between(1, 3);
    const auto [depth, outputs] = t.OneOf<std::array<int64_t, 2>>({{1, 1}, {3, 5}, {8, 4}, {4, 8}});
    SlidingLayer layer = SlidingLayer::Any(t, groups * depth);
    layer.attributes["group"] = groups;
    Ints extra = std::get<Ints>(layer.attributes["strides"]);
    for (int64_t& padding : extra) padding = t.Between(0, padding - 1);
    layer.attributes["output_padding"] = extra;
    const ValueId x = SlidingLayer::Image(t, t.Random(layer.input));
    const ValueId w = layer.Weights(t, {groups * depth, outputs});
    const ValueId bias = t.Chance(3) ? kNoValue : t.Weights({groups * outputs});
    t.small_device = false;
    t.ExpectMatches({layer.Add(t, "ConvTranspose", {x, w, bias})}, "transposed");
  });
}

TEST(OpenClPool, MaxAndAverage) {
  Sweep(30, [](Trial& t) {
    SlidingLayer layer = SlidingLayer::Any(t, t.OneOf({3, 8}));
    const bool max = t.Chance(2);
    layer.attributes["ceil_mode"] = t.Between(0, 1);
    if (!max) layer.attributes["count_include_pad"] = t.Between(0, 1);
    const Tensor x = t.Random(layer.input);
    x.elements<float>()[t.Between(0, x.element_count() - 1)] =
        std::numeric_limits<float>::quiet_NaN();
    t.small_device = false;
    t.ExpectMatches({layer.Add(t, max ? "MaxPool" : "AveragePool", {SlidingLayer::Image(t, x)})},
                    "");
  });
}

TEST(OpenClPool, Lp) {
  Sweep(6, [](Trial& t) {
    SlidingLayer layer = SlidingLayer::Any(t, 3);
    layer.attributes["p"] = t.Between(1, 3);
    const ValueId x = t.Input(Permute(layer.input, ToChannelsFirst(layer.input.size())));
    t.small_device = false;
    t.ExpectMatches({t.writer.Add("LpPool", {x}, layer.attributes),
                     t.writer.Add("GlobalLpPool", {x}, {{"p", t.Between(1, 3)}})},
                    "pool");
  });
}

TEST(OpenClPool, WholeImagesAreReduced) {
  Sweep(6, [](Trial& t) {
    const Ints size = {t.Between(1, 9), t.Between(2, 9)};
    const SlidingLayer global{{2, size[0], size[1], t.OneOf({3, 40})}};
    const SlidingLayer windowed{global.input, size, {{"kernel_shape", size}}};
    const ValueId x = SlidingLayer::Image(t, t.Random(global.input));
    const ValueId volume = t.Input(Shape{2, 3, 2, 3, 5});
    t.ExpectMatches({global.Add(t, "GlobalAveragePool", {x}), global.Add(t, "GlobalMaxPool", {x}),
                     windowed.Add(t, "AveragePool", {x}), t.writer.Add("GlobalMaxPool", {volume})},
                    "reduce");
  });
}

}  // namespace
}  // namespace sennit::opencl
