// The table of the filters' microkernels.
#pragma once

#include <cstring>

#include "compute/cpu/simd/vision/filter/rank.h"
#include "compute/cpu/simd/vision/filter/sum.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::filter {

template <size_t kChannels>
void KeepEvenPixelsOf(const uint8_t* row, size_t pixels, uint8_t* output) {
#pragma omp simd
  for (size_t x = 0; x < pixels; ++x) {
    std::memcpy(output + (x * kChannels), row + (2 * x * kChannels), kChannels);
  }
}

inline void KeepEvenPixels(const uint8_t* row, size_t pixels, size_t channels, uint8_t* output) {
  if (channels == 1) return KeepEvenPixelsOf<1>(row, pixels, output);
  if (channels == 2) return KeepEvenPixelsOf<2>(row, pixels, output);
  if (channels == 3) return KeepEvenPixelsOf<3>(row, pixels, output);
  KeepEvenPixelsOf<4>(row, pixels, output);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
HWY_AFTER_NAMESPACE();

namespace sennit::cpu::HWY_NAMESPACE::filter {

consteval FilterMicrokernels MakeTable() {
  return {.sum_bytes_to_shorts = Combine<WeightedSum<uint8_t, uint16_t, uint16_t>>,
          .sum_shorts = Combine<WeightedSum<uint16_t, uint16_t, uint16_t>>,
          .average_shorts_to_bytes = Combine<WeightedSum<uint16_t, uint16_t, uint8_t, true>>,
          .sum_bytes_to_floats = Combine<WeightedSum<uint8_t, float, float>, 8>,
          .sum_floats_to_bytes = Combine<WeightedSum<float, float, uint8_t>, 8>,
          .sum_floats_to_shorts = Combine<WeightedSum<float, float, int16_t>, 8>,
          .sum_floats_to_ints = Combine<WeightedSum<float, float, int32_t>, 8>,
          .average_floats_to_bytes = Combine<WeightedSum<float, float, uint8_t, true>, 8>,
          .median = Median,
          .minimum = Combine<Extreme<false>>,
          .maximum = Combine<Extreme<true>>,
          .keep_even_pixels = KeepEvenPixels};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
