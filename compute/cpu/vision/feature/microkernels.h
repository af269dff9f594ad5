// The inner loops of corners, HOG and optical flow.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::cpu {

// Rows of floats in scratch have this many more, so that loops may end on a whole vector.
inline constexpr size_t kFeatureSlack = 16;

// A row and its neighbours.
template <typename T>
struct ThreeRows {
  const T* above;
  const T* row;
  const T* below;
};

// The votes of a band of rows, summed down each column as [x][pair of cells][bins + 2][2]. Slot
// `s` is bin `s - 1` modulo `bins`, so a pixel adds to four floats in a row for each pair of cells.
struct HogColumns {
  constexpr size_t pairs() const { return (cells + 1) / 2; }
  constexpr size_t depth() const { return pairs() * (bins + 2) * 2; }

  float* sums;
  size_t cells;
  size_t bins;
};

// A window of optical flow: `count` floats in each array, in rows that are `pitch` apart.
struct FlowPlanes {
  // 1 in the window and 0 in the rest of each row.
  float* mask;
  float* values;
  float* dx;
  float* dy;
  // A multiple of 8.
  size_t pitch;
  size_t count;
};

// Where a window lies between pixels.
struct FlowPhase {
  float x;
  float y;
};

struct FeatureMicrokernels {
  // Scores `count` pixels, all at least 3 from the edge.
  void (*fast_scores)(const uint8_t* pixels, size_t width, size_t count, uint8_t threshold,
                      uint8_t* scores);
  // Adds `sign` times dx², dx dy and dy² to three rows of `sums`, which are `pitch` apart.
  void (*add_moments)(ThreeRows<uint8_t> rows, size_t width, int32_t sign, int32_t* sums,
                      size_t pitch);
  // Each score is from `block` columns of those sums.
  void (*harris_scores)(const int32_t* sums, size_t pitch, size_t width, size_t block, float k,
                        float scale, float* scores);
  // Never below 0.
  float (*largest)(const float* values, size_t count);
  // These list the columns of an inner row's peaks, and return how many there are. A byte must be
  // above 0 and, to `suppress`, its neighbours; a float above `least`, and below no neighbour.
  size_t (*byte_peaks)(const uint8_t* row, size_t width, bool suppress, uint16_t* columns);
  size_t (*float_peaks)(const float* row, size_t width, float least, uint16_t* columns);

  // Gives `upper` and `lower` blended, with `weight` / 256 of the latter, in units of 1/256.
  void (*blend_rows)(const uint8_t* upper, const uint8_t* lower, size_t count, uint16_t weight,
                     uint16_t* blend);
  // Gives a plane for each channel, `pitch` apart, with one reflected pixel at each end.
  void (*hog_planes)(const uint8_t* row, size_t width, size_t channels, bool gamma, float* planes,
                     size_t pitch);
  // Adds a row of such planes. `weights` has two for each pair of cells.
  void (*add_votes)(ThreeRows<float> planes, size_t pitch, size_t width, size_t channels,
                    const float* weights, HogColumns columns);
  // The normalised block that starts at `columns.sums`. `weights` is [cells][size].
  void (*hog_block)(HogColumns columns, const float* weights, size_t size, float* block);
  float (*dot)(const float* a, const float* b, size_t count);

  // Converts `rows` rows of `pitch` bytes, which are `stride` apart.
  void (*widen_patch)(const uint8_t* pixels, size_t stride, size_t rows, size_t pitch,
                      float* patch);
  // The gradients of a patch that starts a row and a column before them, with one row to spare.
  void (*scharr)(const float* patch, const FlowPlanes& window);
  // Interpolates the patch into `values` and the gradients in place. Gives xx, xy and yy.
  void (*place_window)(const float* patch, FlowPhase phase, const FlowPlanes& window,
                       float* moments);
  // Sums the excess of a patch that starts with the window, times dx and dy.
  void (*mismatch)(const float* patch, FlowPhase phase, const FlowPlanes& window, float* sums);
};

}  // namespace sennit::cpu
