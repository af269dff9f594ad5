// The integer depthwise microkernel, for any kernel size, stride and dilation.
//
// An instruction set supplies `Tiles::AddTap`, which adds the products of unsigned bytes and 9-bit
// weights to `Tiles::kTapVectors` vectors of sums.
#pragma once

#include <algorithm>

#include "compute/cpu/simd/integer/ending.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

template <typename Tiles>
HWY_INLINE void AddTaps(const IntegerDepthwiseStrip& strip, const uint8_t* input,
                        const int32_t* weights,
                        IntVec (&sums)[kDepthwiseTilePixels][Tiles::kTapVectors]) {
  const size_t weight_stride = hwy::RoundUpTo(strip.channels, kChannelPadding);
  size_t kernel_rows = strip.kernel_height;
  do {
    const uint8_t* tap = input;
    size_t kernel_columns = strip.kernel_width;
    do {
      IntVec weight[Tiles::kTapVectors];
      SENNIT_UNROLL for (size_t v = 0; v < Tiles::kTapVectors; ++v) {
        weight[v] = hn::Load(kInts, weights + (v * kLanes));
      }
      SENNIT_UNROLL for (size_t p = 0; p < kDepthwiseTilePixels; ++p) {
        Tiles::AddTap(sums[p], tap + (p * strip.pixel_stride), weight);
      }
      tap += strip.tap_column_stride;
      weights += weight_stride;
    } while (--kernel_columns > 0);
    input += strip.tap_row_stride;
  } while (--kernel_rows > 0);
}

template <typename Tiles, typename Ending>
void DepthwiseRow(const IntegerDepthwiseStrip strip, size_t row, const IntegerEnding& ending) {
  constexpr size_t kVectors = Tiles::kTapVectors;
  const uint8_t* input = strip.input + (row * strip.row_stride);
  const size_t origin = row * strip.pixels * strip.channels;
  for (size_t first = 0; first < strip.channels; first += kVectors * kLanes) {
    const Ending endings[] = {{ending, first, strip.output, nullptr},
                              {ending, first + ((kVectors - 1) * kLanes), strip.output, nullptr}};
    static_assert(kVectors <= std::size(endings));
    IntVec initial[kVectors];
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      initial[v] = InitialSums(ending, first + (v * kLanes));
    }
    for (size_t pixel = 0; pixel < strip.pixels; pixel += kDepthwiseTilePixels) {
      IntVec sums[kDepthwiseTilePixels][kVectors];
      SENNIT_UNROLL for (size_t i = 0; i < kDepthwiseTilePixels * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] = initial[i % kVectors];
      }
      AddTaps<Tiles>(strip, input + (pixel * strip.pixel_stride) + first, strip.weights + first,
                     sums);
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        const size_t channel = first + (v * kLanes);
        if (channel >= strip.channels) break;
        const size_t count = std::min(kLanes, strip.channels - channel);
        SENNIT_UNROLL for (size_t p = 0; p < kDepthwiseTilePixels; ++p) {
          if (pixel + p >= strip.pixels) break;
          endings[v].Store(sums[p][v], origin + ((pixel + p) * strip.channels) + channel, count);
        }
      }
    }
  }
}

template <typename Tiles>
void Depthwise(const IntegerDepthwiseStrip& strip, const IntegerEnding& ending) {
  for (size_t row = 0; row < strip.rows; ++row) {
    switch (ending.kind) {
      case IntegerEnding::Kind::kSums:
        DepthwiseRow<Tiles, SumsEnding>(strip, row, ending);
        break;
      case IntegerEnding::Kind::kFloats:
        DepthwiseRow<Tiles, FloatsEnding>(strip, row, ending);
        break;
      case IntegerEnding::Kind::kBytes:
        DepthwiseRow<Tiles, BytesEnding>(strip, row, ending);
        break;
    }
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
