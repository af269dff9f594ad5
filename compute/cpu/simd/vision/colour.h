// Depth conversion, and the colour family's table.
#pragma once

#include <cmath>
#include <limits>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/simd/vision/colour/formats.h"
#include "compute/cpu/simd/vision/colour/planes.h"
#include "compute/cpu/vision/colour/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::colour {

template <typename From, typename To>
void ConvertDepth(const void* input, size_t count, vision::Rescaling rescaling, void* output) {
  const auto* from = static_cast<const From*>(input);
  auto* to = static_cast<To*>(output);
  const float scale = rescaling.scale;
  const float offset = rescaling.offset;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    float x = std::fma(static_cast<float>(from[i]), scale, offset);
    if constexpr (std::is_integral_v<To>) {
      constexpr float kLeast = std::numeric_limits<To>::min();
      constexpr float kMost = std::numeric_limits<To>::max();
      if constexpr (!std::is_integral_v<From>) x = std::isnan(x) ? 0 : x;
      x = HWY_MAX(x, kLeast);
      to[i] = static_cast<int32_t>(std::nearbyint(HWY_MIN(x, kMost)));
    } else {
      to[i] = x;
    }
  }
}

template <typename From>
DepthLoop FindDepthLoopFrom(DataType to) {
  if (to == DataType::kUint8) return ConvertDepth<From, uint8_t>;
  if (to == DataType::kUint16) return ConvertDepth<From, uint16_t>;
  if (to == DataType::kInt16) return ConvertDepth<From, int16_t>;
  return ConvertDepth<From, float>;
}

inline DepthLoop FindDepthLoop(DataType from, DataType to) {
  if (from == DataType::kUint8) return FindDepthLoopFrom<uint8_t>(to);
  if (from == DataType::kUint16) return FindDepthLoopFrom<uint16_t>(to);
  if (from == DataType::kInt16) return FindDepthLoopFrom<int16_t>(to);
  if (from == DataType::kInt32) return FindDepthLoopFrom<int32_t>(to);
  return FindDepthLoopFrom<float>(to);
}

consteval ColourMicrokernels MakeTable() {
  return {.split = Split,
          .merge = Merge,
          .swap_red_and_blue = SwapRedAndBlue,
          .encode = Encode,
          .decode = Decode,
          .find_depth_loop = FindDepthLoop};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::colour
HWY_AFTER_NAMESPACE();
