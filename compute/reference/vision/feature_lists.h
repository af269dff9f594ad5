// The serial ends of the detectors, which sort and thin out what they found. The host backends
// share them, so they do not allocate.
#pragma once

#include <bit>
#include <span>

#include "graph/ops/vision/hog.h"

namespace sennit::reference {

// A detector's three outputs. `T` is the type of coordinates.
template <typename T>
struct FeatureLists {
  T* places;
  float* scores;
  int32_t* counts;
};

// Orders corners as OpenCV does: by their scores, which are positive, and then by position.
constexpr uint64_t CornerKey(float score, uint64_t y, uint64_t x) {
  return (uint64_t{std::bit_cast<uint32_t>(score)} << 32) | (y << 16) | x;
}

// Lists the strongest of one image's corners, and reorders `keys`. `crowded` is scratch, a byte for
// each pixel.
void ListCorners(const vision::Corners& op, const vision::ImageShape& shape,
                 std::span<uint64_t> keys, uint8_t* crowded, int64_t image,
                 const FeatureLists<float>& lists);

// A window that passed the threshold, or a group of them.
struct Detection {
  // x, y, width and height. While a group is gathered, their sums.
  std::array<int32_t, 4> box;
  float score;
  int32_t members;
};

// Groups and lists one image's windows. `hits` and `groups` are scratch, with room for each window
// and for `kMaxHits`.
void ListDetections(const vision::HogDetect& op, std::span<const vision::HogLevel> levels,
                    std::span<const float> scores, int64_t* hits, Detection* groups, int64_t image,
                    const FeatureLists<int32_t>& lists);

}  // namespace sennit::reference
