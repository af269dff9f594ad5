// The microkernels of convolutions that are not matrix products. The rules of ../microkernels.h
// hold.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "compute/cpu/microkernels.h"
#include "graph/ops/window.h"

namespace sennit::cpu {

// One output row of a channels-last depthwise convolution, or of a run of its channels.
struct DepthwiseRow {
  size_t channels = 0;
  ops::WindowAxis x;
  // The input rows under the kernel rows that do not fall on padding.
  const float* const* inputs = nullptr;
  size_t kernel_rows = 0;
  // [kernel_rows][x.kernel][channels].
  const float* weights = nullptr;
  float* output = nullptr;
  // From one pixel, or one tap, to the next.
  size_t input_stride = 0;
  size_t weight_stride = 0;
  size_t output_stride = 0;
  Tail tail;
};

// One output row of a convolution whose channels are planes, so that a vector holds neighbouring
// pixels. Rows of input and output are padded to whole vectors.
struct PlanarRow {
  size_t vectors = 0;
  size_t output_channels = 0;
  // The kernel rows that do not fall on padding.
  size_t kernel_rows = 0;
  // The input row under the first of them, and the distance to the next.
  const float* input = nullptr;
  size_t input_row_stride = 0;
  // Where in an input row each tap of the first pixel lies.
  const size_t* offsets = nullptr;
  size_t taps = 0;
  // [kernel_rows][taps][output_channels].
  const float* weights = nullptr;
  // May be null.
  const float* bias = nullptr;
  // [output_channels][vectors * lanes].
  float* output = nullptr;
};

// Part of an output row of a convolution whose windows start so few floats apart that one address
// and constant offsets reach them all.
struct StemRow {
  // The distances that there are microkernels for: one or three channels at stride 1 or 2.
  static constexpr std::array<size_t, 4> kSteps{1, 2, 3, 6};
  // The microkernel may read the windows of this many pixels past the last.
  static constexpr size_t kPixelGroup = 4;

  size_t pixels = 0;
  size_t channels = 0;
  // A window is `kernel_rows` runs of `depth` floats, `input_row_stride` apart.
  size_t kernel_rows = 0;
  size_t depth = 0;
  const float* input = nullptr;
  size_t input_row_stride = 0;
  // [kernel_rows][depth][channels rounded up to `lanes`].
  const float* weights = nullptr;
  float* output = nullptr;
  size_t output_stride = 0;
  Tail tail;
};

struct DirectMicrokernels {
  // The most output channels that `planar` computes from one load of its input.
  static constexpr size_t kPlanarChannels = 4;

  void (*depthwise)(const DepthwiseRow& row);
  void (*planar)(const PlanarRow& row);
  // For each of `StemRow::kSteps`.
  std::array<void (*)(const StemRow& row), StemRow::kSteps.size()> stem;
  // output[row][column] += input[row][column].
  void (*accumulate)(const float* input, size_t input_stride, size_t rows, size_t columns,
                     float* output, size_t output_stride);
};

}  // namespace sennit::cpu
