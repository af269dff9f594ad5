// The sliding window of a channels-last node, always in two dimensions.
#pragma once

#include <algorithm>

#include "compute/backend.h"
#include "compute/cpu/work.h"
#include "compute/lowering/channels_last.h"
#include "graph/ops/convolution.h"

namespace sennit::cpu {

// A one-dimensional signal is an image of one row.
struct ImageWindow {
  ImageWindow(const Shape& onnx_input, const ops::WindowGeometry& geometry)
      : images(onnx_input[0]),
        channels(onnx_input[1]),
        y(geometry.size() == 2 ? geometry[0] : ops::WindowAxis{}),
        x(geometry.back()) {}

  size_t taps() const { return y.kernel * x.kernel; }
  size_t output_pixels() const { return images * y.output * x.output; }
  size_t input_row_length() const { return x.input * channels; }

  size_t images;
  // Of the input.
  size_t channels;
  ops::WindowAxis y;
  ops::WindowAxis x;
};

// The shape of input 0 as the wrapped operator knows it.
inline Shape OnnxInputShape(const KernelRequest& request) {
  const Shape shape = request.shape(0);
  return Permute(shape, ToChannelsFirst(shape.size()));
}

// The taps of one output whose positions lie in [begin, end).
inline Range TapsBetween(const ops::WindowAxis& axis, int64_t output, int64_t begin, int64_t end) {
  const int64_t first = axis.Position(output, 0);
  const auto taps_before = [&](int64_t position) -> size_t {
    if (position <= first) return 0;
    if (position >= first + axis.reach()) return axis.kernel;
    return DivideUp(position - first, axis.dilation);
  };
  return {taps_before(begin), taps_before(end)};
}

inline Range TapsInside(const ops::WindowAxis& axis, int64_t output) {
  return TapsBetween(axis, output, 0, axis.input);
}

// Where the first of `taps` lies; 0 if there is none.
inline size_t FirstPosition(const ops::WindowAxis& axis, int64_t output, Range taps) {
  return taps.size() > 0 ? axis.Position(output, static_cast<int64_t>(taps.begin)) : 0;
}

// All that a convolution kernel needs to know of its node.
struct ConvProblem {
  explicit ConvProblem(const KernelRequest& request)
      : op(ChannelsLast::Unwrap<ops::Conv>(request.node)),
        window(OnnxInputShape(request),
               op.Geometry(OnnxInputShape(request), request.shape(ops::Conv::kWeights))),
        groups(op.group),
        output_channels(request.output_shape().back()) {}

  const ops::Conv& op;
  ImageWindow window;
  size_t groups;
  size_t output_channels;
};

}  // namespace sennit::cpu
