// The arithmetic of colour and depth conversion.
#pragma once

#include <cmath>
#include <limits>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/simd/vision/colour/planes.h"
#include "compute/cpu/vision/colour/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::colour {

HWY_INLINE int32_t Weighted(vision::ColourWeights weights, int32_t a, int32_t b, int32_t c) {
  return (weights.offset + (weights.first * a) + (weights.second * b) + (weights.third * c)) >>
         vision::kColourBits;
}

HWY_INLINE uint8_t Saturated(int32_t x) {
  x = HWY_MAX(x, 0);
  return HWY_MIN(x, UINT8_MAX);
}

inline void Weigh(ConstChannelPlanes rgb, size_t count, vision::ColourWeights weights,
                  uint8_t* to) {
  const uint8_t* red = rgb[0];
  const uint8_t* green = rgb[1];
  const uint8_t* blue = rgb[2];
#pragma omp simd
  for (size_t i = 0; i < count; ++i) to[i] = Weighted(weights, red[i], green[i], blue[i]);
}

inline void YuvToRgb(ConstChannelPlanes yuv, size_t count, ChannelPlanes rgb) {
  const uint8_t* ys = yuv[0];
  const uint8_t* us = yuv[1];
  const uint8_t* vs = yuv[2];
  uint8_t* red = rgb[0];
  uint8_t* green = rgb[1];
  uint8_t* blue = rgb[2];
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    const int32_t y = HWY_MAX(ys[i], 16) - 16;
    const int32_t u = us[i] - 128;
    const int32_t v = vs[i] - 128;
    red[i] = Saturated(Weighted(vision::kToRed, y, u, v));
    green[i] = Saturated(Weighted(vision::kToGreen, y, u, v));
    blue[i] = Saturated(Weighted(vision::kToBlue, y, u, v));
  }
}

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
          .weigh = Weigh,
          .yuv_to_rgb = YuvToRgb,
          .find_depth_loop = FindDepthLoop};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::colour
HWY_AFTER_NAMESPACE();
