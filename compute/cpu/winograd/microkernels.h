// The transforms of Winograd's F(m x m, 3 x 3). A tile of m x m outputs depends on a patch of
// (m + 2) x (m + 2) inputs. Patches and filters are each turned into as many points, at which the
// convolution is one product; a third transform turns the products back into a tile.
#pragma once

#include <array>
#include <cstddef>

#include "compute/cpu/microkernels.h"

namespace sennit::cpu {

inline constexpr size_t kWinogradKernel = 3;
inline constexpr size_t kMostWinogradPoints = 36;

// The part of a channels-last tile that lies inside the output.
struct OutputTile {
  float* output = nullptr;
  size_t rows = 0;
  size_t row_stride = 0;
  size_t columns = 0;
  size_t column_stride = 0;
  size_t channels = 0;
  Tail tail;
};

// The channels of point p start at `points + p * point_stride`, and are padded to whole vectors.
struct WinogradTransforms {
  size_t patch() const { return tile + kWinogradKernel - 1; }
  size_t points() const { return patch() * patch(); }

  // m.
  size_t tile;
  // `taps` is [9][filters], and `filters` is a whole number of vectors.
  void (*filter)(const float* taps, size_t filters, float* points, size_t point_stride);
  // `pixels` lists the patch row by row.
  void (*input)(const float* const* pixels, size_t channels, float* points, size_t point_stride);
  void (*output)(const float* points, size_t point_stride, const OutputTile& tile);
};

struct WinogradMicrokernels {
  std::array<WinogradTransforms, 3> sizes;
};

}  // namespace sennit::cpu
