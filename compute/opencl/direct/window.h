// The sliding window over a channels-last image, as kernels take it. See window.cl.
#pragma once

#include "compute/lowering/channels_last.h"
#include "compute/opencl/kernel_builder.h"
#include "graph/ops/window.h"

namespace sennit::opencl::direct {

struct Axis {
  explicit Axis(const ops::WindowAxis& axis)
      : input(axis.input),
        output(axis.output),
        kernel(axis.kernel),
        stride(axis.stride),
        dilation(axis.dilation),
        pad_begin(axis.pad_begin),
        pad_end(axis.pad_end) {}

  cl_int input, output, kernel, stride, dilation, pad_begin, pad_end;
};

// A one-dimensional signal is an image of one row.
struct Window {
  Window(const ops::WindowGeometry& geometry, int64_t image_count, int64_t from, int64_t to)
      : y(geometry.size() == 2 ? geometry[0] : ops::WindowAxis{}),
        x(geometry.back()),
        images(image_count),
        channels(from),
        output_channels(to) {}

  // The work-items for `rows` by `columns` places in each image, at `width` channels each.
  int64_t Items(int64_t rows, int64_t columns, int64_t width) const {
    return images * rows * columns * (output_channels / width);
  }

  Axis y, x;
  cl_int images, channels, output_channels;
};

// Of a lowered node whose operator is `op`, a convolution or a transposed one.
template <typename Op>
Window ConvolutionWindow(const KernelRequest& request, const Op& op) {
  const Shape input = request.shape(0);
  return {op.Geometry(Permute(input, ToChannelsFirst(input.size())), request.shape(1)), input[0],
          input.back(), request.output_shape().back()};
}

}  // namespace sennit::opencl::direct
