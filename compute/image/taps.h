// The weights with which every backend scales images, so that all give the same bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/ops/vision/scaling.h"

namespace sennit::image {

// Along one axis, kept pixel `i` is
//   min(255, (rounding + the sum over k < count of weights[i * count + k] * source[first[i] + k])
//            >> kBits).
// `first` never decreases, and no tap lies outside the source.
struct Taps {
  static constexpr int kBits = 22;
  static constexpr int kCoarseBits = 8;

  int64_t count = 0;
  uint32_t rounding = 0;
  std::vector<int32_t> first;
  std::vector<uint32_t> weights;
  // No weight needs more than `kCoarseBits` after the point, as for ratios such as 2 and 1.5.
  bool coarse = false;
};

// An image is scaled across, to bytes, and then down.
struct ScalingTaps {
  ScalingTaps(const vision::Framing& framing, int64_t source_height, int64_t source_width);

  vision::ImageFit fit;
  Taps across;
  Taps down;
};

}  // namespace sennit::image
