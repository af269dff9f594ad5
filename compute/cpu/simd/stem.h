// The microkernel for few input channels. A tile is one or two vectors of channels at some pixels.
#pragma once

#include <algorithm>

#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/simd/registers.h"
#include "compute/cpu/work.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

template <size_t kPixels, size_t kVectors>
HWY_INLINE void StoreStemTile(Vec (&sums)[kPixels][kVectors], const StemRow& row, size_t pixel,
                              size_t channel, Part last) {
  const Vec min = Splat(row.tail.min);
  const Vec max = Splat(row.tail.max);
  size_t offset = (pixel * row.output_stride) + channel;
  SENNIT_UNROLL for (size_t p = 0; p < kPixels; ++p, offset += row.output_stride) {
    if (kPixels == StemRow::kPixelGroup && pixel + p >= row.pixels) break;
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const Part lanes = v + 1 < kVectors ? Part{kLanes} : last;
      const size_t at = offset + (v * kLanes);
      if (HWY_UNLIKELY(row.tail.addend != nullptr)) sums[p][v] += lanes.Load(row.tail.addend + at);
      lanes.Store(Clamp(sums[p][v], min, max), row.output + at);
    }
  }
}

template <size_t kStep, size_t kPixels, size_t kVectors>
HWY_INLINE void StemTile(const StemRow& row, size_t pixel, size_t channel) {
  const Part last{std::min(kLanes, row.channels - channel - ((kVectors - 1) * kLanes))};
  Vec sums[kPixels][kVectors];
  SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    const Part lanes = v + 1 < kVectors ? Part{kLanes} : last;
    const float* bias = row.tail.bias;
    const Vec start = bias != nullptr ? lanes.Load(bias + channel + (v * kLanes)) : Splat(0);
    SENNIT_UNROLL for (size_t p = 0; p < kPixels; ++p) sums[p][v] = start;
  }
  const size_t weight_stride = DivideUp(row.channels, kLanes) * kLanes;
  const float* weights = row.weights + channel;
  for (size_t y = 0; y < row.kernel_rows; ++y) {
    const float* input = row.input + (y * row.input_row_stride) + (pixel * kStep);
    for (size_t k = 0; k < row.depth; ++k, ++input, weights += weight_stride) {
      // Otherwise GCC carries the elements that two steps share in registers, and the sums spill.
      asm("" : "+r"(input));
      Vec weight[kVectors];
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        weight[v] = Whole::Load(weights + (v * kLanes));
      }
      SENNIT_UNROLL for (size_t p = 0; p < kPixels; ++p) {
        const Vec element = Splat(input[p * kStep]);
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          sums[p][v] = hn::MulAdd(element, weight[v], sums[p][v]);
        }
      }
    }
  }
  StoreStemTile(sums, row, pixel, channel, last);
}

// Takes a copy, so that stores to the output do not force the fields to be read again.
template <size_t kStep, size_t kVectors>
HWY_NOINLINE void StemChannels(const StemRow row, size_t channel) {
  constexpr size_t kPixels = kVectors == 1 ? 12 : kTileSums / kVectors;
  size_t pixel = 0;
  for (; pixel + kPixels <= row.pixels; pixel += kPixels) {
    StemTile<kStep, kPixels, kVectors>(row, pixel, channel);
  }
  for (; pixel < row.pixels; pixel += StemRow::kPixelGroup) {
    StemTile<kStep, StemRow::kPixelGroup, kVectors>(row, pixel, channel);
  }
}

template <size_t kStep>
void Stem(const StemRow& row) {
  size_t channel = 0;
  for (; channel + kLanes < row.channels; channel += 2 * kLanes) {
    StemChannels<kStep, 2>(row, channel);
  }
  if (channel < row.channels) StemChannels<kStep, 1>(row, channel);
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
