// The depthwise microkernel. A block is one vector of channels at several neighbouring pixels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// Enough independent sums to fill two FMA pipes, and few enough for sixteen registers.
inline constexpr int64_t kBlockPixels = 8;
using PixelSums = Vec[kBlockPixels];

// One kernel row of any width, stride and dilation. `x` is the input column of the first tap.
struct AnyTaps {
  template <typename Lanes>
  static HWY_INLINE void Accumulate(PixelSums& sums, const DepthwiseRow& row, const float* input,
                                    const float* weights, int64_t x, Lanes lanes) {
    for (int64_t tap = 0; tap < row.kernel_width; ++tap) {
      const Vec weight = lanes.Load(weights + (tap * row.channels));
      SENNIT_UNROLL for (int64_t p = 0; p < kBlockPixels; ++p) {
        const int64_t column = x + (p * row.stride) + (tap * row.dilation);
        if (column < 0 || column >= row.input_width) continue;
        sums[p] = hn::MulAdd(lanes.Load(input + (column * row.channels)), weight, sums[p]);
      }
    }
  }
};

// One undilated kernel row, which loads each input once for all the pixels that use it.
template <int64_t kWidth, int64_t kStride>
struct FixedTaps {
  static constexpr int64_t kColumns = ((kBlockPixels - 1) * kStride) + kWidth;

  static bool Fits(const DepthwiseRow& row) {
    return row.kernel_width == kWidth && row.stride == kStride && row.dilation == 1;
  }

  template <typename Lanes>
  static HWY_INLINE void Accumulate(PixelSums& sums, const DepthwiseRow& row, const float* input,
                                    const float* weights, int64_t x, Lanes lanes) {
    const size_t channels = row.channels;
    Vec weight[kWidth];
    SENNIT_UNROLL for (int64_t tap = 0; tap < kWidth; ++tap) {
      weight[tap] = lanes.Load(weights + (tap * channels));
    }
    const int64_t end = row.input_width - x;
    input += std::max<int64_t>(x, 0) * channels;
    SENNIT_UNROLL for (int64_t column = 0; column < kColumns; ++column) {
      if (HWY_UNLIKELY(column >= end)) break;
      if (HWY_UNLIKELY(x < -column)) continue;
      const Vec value = lanes.Load(input);
      input += channels;
      SENNIT_UNROLL for (int64_t tap = 0; tap < kWidth; ++tap) {
        const int64_t first = column - tap;
        if (first < 0 || first % kStride != 0 || first / kStride >= kBlockPixels) continue;
        sums[first / kStride] = hn::MulAdd(value, weight[tap], sums[first / kStride]);
      }
    }
  }
};

template <typename Taps, typename Lanes>
HWY_INLINE void DepthwiseBlock(const DepthwiseRow& row, int64_t pixel, size_t channel,
                               Lanes lanes) {
  PixelSums sums;
  const Vec bias = row.tail.bias != nullptr ? lanes.Load(row.tail.bias + channel) : Splat(0);
  SENNIT_UNROLL for (Vec& sum : sums) sum = bias;
  for (size_t y = 0; y < row.kernel_rows; ++y) {
    Taps::Accumulate(sums, row, row.input + (y * row.input_row_stride) + channel,
                     row.weights + (y * row.kernel_width * row.channels) + channel,
                     (pixel * row.stride) - row.pad, lanes);
  }
  const Vec min = Splat(row.tail.min);
  const Vec max = Splat(row.tail.max);
  const int64_t pixels = row.output_width - pixel;
  size_t offset = (pixel * row.channels) + channel;
  SENNIT_UNROLL for (int64_t p = 0; p < kBlockPixels; ++p) {
    if (HWY_UNLIKELY(p >= pixels)) break;
    if (HWY_UNLIKELY(row.tail.addend != nullptr)) sums[p] += lanes.Load(row.tail.addend + offset);
    lanes.Store(Clamp(sums[p], min, max), row.output + offset);
    offset += row.channels;
  }
}

// Takes a copy, so that stores to the output do not force the fields to be read again.
template <typename Taps>
HWY_NOINLINE void DepthwiseWith(const DepthwiseRow row) {
  const size_t whole = row.channels / kLanes * kLanes;
  for (int64_t pixel = 0; pixel < row.output_width; pixel += kBlockPixels) {
    for (size_t channel = 0; channel < whole; channel += kLanes) {
      DepthwiseBlock<Taps>(row, pixel, channel, Whole{});
    }
    if (whole < row.channels) DepthwiseBlock<Taps>(row, pixel, whole, Part{row.channels - whole});
  }
}

inline void Depthwise(const DepthwiseRow& row) {
  if (FixedTaps<3, 1>::Fits(row)) return DepthwiseWith<FixedTaps<3, 1>>(row);
  if (FixedTaps<3, 2>::Fits(row)) return DepthwiseWith<FixedTaps<3, 2>>(row);
  if (FixedTaps<5, 1>::Fits(row)) return DepthwiseWith<FixedTaps<5, 1>>(row);
  if (FixedTaps<5, 2>::Fits(row)) return DepthwiseWith<FixedTaps<5, 2>>(row);
  DepthwiseWith<AnyTaps>(row);
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
