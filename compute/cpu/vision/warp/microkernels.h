// A warp finds the positions of a block of output pixels, and then samples the input there.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/ops/vision/warp.h"

namespace sennit::cpu {

// Coordinates in the input. A block is always computed whole, so all must be initialised.
struct WarpPositions {
  static constexpr size_t kPixels = 128;

  alignas(64) float x[kPixels];
  alignas(64) float y[kPixels];
};

struct WarpSource {
  const uint8_t* pixels;
  int32_t height;
  int32_t width;
  vision::Border border;
};

// Writes the pixels at the first `count` positions, at least one.
using WarpSampler = void (*)(const WarpSource& source, const WarpPositions& positions, size_t count,
                             uint8_t* output);

struct WarpMicrokernels {
  // From `count` pairs of x and y.
  void (*read_map)(const float* map, size_t count, WarpPositions& positions);
  // For the output pixels from `column` on in `row`.
  void (*apply_matrix)(const float* matrix, bool perspective, int32_t row, int32_t column,
                       WarpPositions& positions);
  WarpSampler (*find_sampler)(bool bilinear, size_t channels);
};

}  // namespace sennit::cpu
