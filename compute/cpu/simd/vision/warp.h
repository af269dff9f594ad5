// Sampling at arbitrary positions. Vector loops work out offsets and weights, and blend. Between
// them a scalar loop fetches the pixels: it needs no instruction that some sets lack, and takes two
// neighbours in one load.
#pragma once

#include <cmath>
#include <cstring>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/simd/vision/colour/planes.h"
#include "compute/cpu/vision/warp/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::warp {

inline constexpr int32_t kBlock = WarpPositions::kPixels;
inline constexpr int kBits = vision::Warp::kFractionBits;
inline constexpr int32_t kOne = 1 << kBits;

inline void ReadMap(const float* map, size_t count, WarpPositions& positions) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    positions.x[i] = map[2 * i];
    positions.y[i] = map[(2 * i) + 1];
  }
}

inline void ApplyMatrix(const float* matrix, bool perspective, int32_t row, int32_t column,
                        WarpPositions& positions) {
  const auto multiply = [&](const float* m, float* products) HWY_ATTR {
    const float step = m[0];
    const float start = std::fma(m[1], static_cast<float>(row), m[2]);
    const int32_t first = column;
#pragma omp simd
    for (int32_t i = 0; i < kBlock; ++i) {
      products[i] = std::fma(step, static_cast<float>(first + i), start);
    }
  };
  multiply(matrix, positions.x);
  multiply(matrix + 3, positions.y);
  if (!perspective) return;
  alignas(64) float divisors[kBlock];
  multiply(matrix + 6, divisors);
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    positions.x[i] /= divisors[i];
    positions.y[i] /= divisors[i];
  }
}

// Rounds coordinates to multiples of 1 / `one`, and moves those that the border replicates or
// reflects to the place inside `extent` that has the same value.
inline void Fold(const float* coordinates, int32_t one, int32_t extent, vision::Border::Mode mode,
                 int32_t* fixed) {
  using enum vision::Border::Mode;
  const bool clamps = mode == kReplicate || (mode == kReflect && extent == 1);
  const float least = clamps ? 0 : -vision::Warp::kFarthest;
  const float most = clamps ? static_cast<float>(extent - 1) : vision::Warp::kFarthest;
  const auto scale = static_cast<float>(one);
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    const float raised = coordinates[i] > least ? coordinates[i] : least;  // Also for a NaN.
    fixed[i] = static_cast<int32_t>(std::nearbyint(HWY_MIN(raised, most) * scale));
  }
  if (clamps || mode == kConstant) return;
  const int32_t period = 2 * (extent - 1) * one;
  const float inverse = 1 / static_cast<float>(period);
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    // If the quotient is one off, the phase is just outside the period, and still folds correctly.
    const auto periods = static_cast<int32_t>(static_cast<float>(fixed[i]) * inverse);
    const int32_t phase = std::abs(fixed[i] - (periods * period));
    fixed[i] = HWY_MIN(phase, std::abs(period - phase));
  }
}

// Asks for what lies a few rows below a block's pixels, which the next output rows are likely to
// read. The processor's own prefetcher loses a path that crosses rows. An index counts `unit`
// bytes.
HWY_INLINE void PrefetchBelow(const WarpSource& source, size_t channels, const uint32_t* indices,
                              size_t unit) {
  constexpr size_t kRowsAhead = 3;
  constexpr size_t kEvery = 8;
  const size_t stride = source.width * channels;
  const size_t size = source.height * stride;
  for (size_t i = 0; i < kBlock; i += kEvery) {
    const size_t offset = (indices[i] * unit) + (kRowsAhead * stride);
    __builtin_prefetch(source.pixels + HWY_MIN(offset, size), 0, 2);
  }
}

template <size_t kChannels>
void SampleNearest(const WarpSource& source, const WarpPositions& positions, size_t count,
                   uint8_t* output) {
  constexpr uint32_t kOutside = UINT32_MAX;
  alignas(64) int32_t xs[kBlock];
  alignas(64) int32_t ys[kBlock];
  Fold(positions.x, 1, source.width, source.border.mode, xs);
  Fold(positions.y, 1, source.height, source.border.mode, ys);
  const uint32_t width = source.width;
  const uint32_t height = source.height;
  alignas(64) uint32_t offsets[kBlock];
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    const uint32_t x = xs[i];
    const uint32_t y = ys[i];
    offsets[i] = x < width && y < height ? ((y * width) + x) * uint32_t{kChannels} : kOutside;
  }
  PrefetchBelow(source, kChannels, offsets, 1);
  uint8_t outside[kChannels];
  std::memset(outside, source.border.value, kChannels);
  const uint8_t* pixels = source.pixels;
  const auto copy = [&](size_t i) HWY_ATTR {
    std::memcpy(output + (i * kChannels), offsets[i] == kOutside ? outside : pixels + offsets[i],
                kChannels);
  };
  // Three bytes move faster as four, except from the image's last pixel and to the block's.
  constexpr size_t kMoved = kChannels == 3 ? 4 : kChannels;
  const uint32_t last = ((height * width) - 1) * kChannels;
#pragma GCC unroll 4
  for (size_t i = 0; i < count - 1; ++i) {
    if (HWY_LIKELY(offsets[i] < last)) {
      std::memcpy(output + (i * kChannels), pixels + offsets[i], kMoved);
    } else {
      copy(i);
    }
  }
  copy(count - 1);
}

// For each position, a window of 2x2 pixels that lies inside the image as far as it can. What its
// weights lack of the whole belongs to a constant border.
struct Windows {
  // Along one axis: the first pixel, and the weights of it and the next.
  struct Axis {
    alignas(64) int32_t first[kBlock];
    alignas(64) int32_t weights[2][kBlock];
  };

  // The top left pixel's index.
  alignas(64) uint32_t corners[kBlock];
  // Top left, top right, bottom left and bottom right.
  alignas(64) int32_t weights[4][kBlock];
  // The border's share, and a half for rounding.
  alignas(64) int32_t rest[kBlock];
};

inline void PlaceOnAxis(const float* coordinates, int32_t extent, vision::Border::Mode mode,
                        Windows::Axis& axis) {
  alignas(64) int32_t fixed[kBlock];
  Fold(coordinates, kOne, extent, mode, fixed);
  const int32_t last = HWY_MAX(extent - 2, 0);
  const int32_t second_peak = extent > 1 ? kOne : 0;
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    const int32_t raised = HWY_MAX(fixed[i] >> kBits, 0);
    const int32_t first = HWY_MIN(raised, last);
    const int32_t distance = fixed[i] - (first << kBits);
    const int32_t near = kOne - std::abs(distance);
    const int32_t far = second_peak - std::abs(distance - kOne);
    axis.first[i] = first;
    axis.weights[0][i] = HWY_MAX(near, 0);
    axis.weights[1][i] = HWY_MAX(far, 0);
  }
}

inline void PlaceWindows(const WarpSource& source, const WarpPositions& positions,
                         Windows& windows) {
  Windows::Axis x;
  Windows::Axis y;
  PlaceOnAxis(positions.x, source.width, source.border.mode, x);
  PlaceOnAxis(positions.y, source.height, source.border.mode, y);
  const int32_t width = source.width;
  const int32_t value = source.border.value;
#pragma omp simd
  for (int32_t i = 0; i < kBlock; ++i) {
    windows.corners[i] = (y.first[i] * width) + x.first[i];
    int32_t outside = kOne * kOne;
    SENNIT_UNROLL for (size_t tap = 0; tap < 4; ++tap) {
      const int32_t weight = y.weights[tap / 2][i] * x.weights[tap % 2][i];
      windows.weights[tap][i] = weight;
      outside -= weight;
    }
    windows.rest[i] = (outside * value) + (kOne * kOne / 2);
  }
}

// The two rows of each window, in whole words. The spare bytes follow the upper pair of pixels and
// precede the lower one, so that loading them stays inside the image.
template <size_t kChannels>
struct WindowPixels {
  static constexpr size_t kWords = kChannels <= 2 ? 1 : 2;
  static constexpr size_t kSpare = (4 * kWords) - (2 * kChannels);

  void Fetch(const WarpSource& source, const uint32_t* corners) {
    const uint8_t* pixels = source.pixels;
    const size_t stride = source.width * kChannels;
    if (source.width == 1 || source.height == 1) return FetchFromLine(source, corners);
#pragma GCC unroll 4
    for (size_t i = 0; i < kBlock; ++i) {
      const uint8_t* corner = pixels + (corners[i] * kChannels);
      std::memcpy(&rows[0][i * kWords], corner, 4 * kWords);
      std::memcpy(&rows[1][i * kWords], corner + stride - kSpare, 4 * kWords);
    }
  }

  // The pixels that such an image lacks have no weight.
  void FetchFromLine(const WarpSource& source, const uint32_t* corners) {
    std::memset(rows, 0, sizeof(rows));
    for (size_t i = 0; i < kBlock; ++i) {
      const uint8_t* corner = source.pixels + (corners[i] * kChannels);
      std::memcpy(&rows[0][i * kWords], corner, HWY_MIN(source.width, 2) * kChannels);
      if (source.height == 1) continue;
      std::memcpy(reinterpret_cast<uint8_t*>(&rows[1][i * kWords]) + kSpare, corner + kChannels,
                  kChannels);
    }
  }

  HWY_INLINE int32_t Sample(size_t i, size_t tap, size_t channel) const {
    const size_t byte = (tap / 2 * kSpare) + (tap % 2 * kChannels) + channel;
    return (rows[tap / 2][(i * kWords) + (byte / 4)] >> (8 * (byte % 4))) & UINT8_MAX;
  }

  alignas(64) uint32_t rows[2][kBlock * kWords];
};

template <size_t kChannels>
void SampleBilinear(const WarpSource& source, const WarpPositions& positions, size_t count,
                    uint8_t* output) {
  Windows windows;
  PlaceWindows(source, positions, windows);
  WindowPixels<kChannels> pixels;
  pixels.Fetch(source, windows.corners);
  PrefetchBelow(source, kChannels, windows.corners, kChannels);
  alignas(64) uint8_t planes[vision::kMaxChannels][kBlock];
#pragma omp simd
  for (size_t i = 0; i < kBlock; ++i) {
    SENNIT_UNROLL for (size_t channel = 0; channel < kChannels; ++channel) {
      int32_t sum = windows.rest[i];
      SENNIT_UNROLL for (size_t tap = 0; tap < 4; ++tap) {
        sum += windows.weights[tap][i] * pixels.Sample(i, tap, channel);
      }
      planes[channel][i] = sum >> (2 * kBits);
    }
  }
  colour::MergeChannels<kChannels>({planes[0], planes[1], planes[2], planes[3]}, count, output);
}

inline WarpSampler FindSampler(bool bilinear, size_t channels) {
  static constexpr std::array kNearest = {SampleNearest<1>, SampleNearest<2>, SampleNearest<3>,
                                          SampleNearest<4>};
  static constexpr std::array kBilinear = {SampleBilinear<1>, SampleBilinear<2>, SampleBilinear<3>,
                                           SampleBilinear<4>};
  return (bilinear ? kBilinear : kNearest)[channels - 1];
}

consteval WarpMicrokernels MakeTable() {
  return {.read_map = ReadMap, .apply_matrix = ApplyMatrix, .find_sampler = FindSampler};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::warp
HWY_AFTER_NAMESPACE();
