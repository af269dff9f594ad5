// Gathers the families of this folder into the table of one instruction set.
#pragma once

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/vision/colour.h"
#include "compute/cpu/simd/vision/edge.h"
#include "compute/cpu/simd/vision/feature.h"
#include "compute/cpu/simd/vision/filter.h"
#include "compute/cpu/simd/vision/pixel.h"
#include "compute/cpu/simd/vision/scaling.h"
#include "compute/cpu/simd/vision/statistics.h"
#include "compute/cpu/simd/vision/warp.h"

namespace sennit::cpu::HWY_NAMESPACE {

inline constexpr ColourMicrokernels kColourMicrokernels = colour::MakeTable();
inline constexpr EdgeMicrokernels kEdgeMicrokernels = edge::MakeTable();
inline constexpr FeatureMicrokernels kFeatureMicrokernels = feature::MakeTable();
inline constexpr FilterMicrokernels kFilterMicrokernels = filter::MakeTable();
inline constexpr PixelMicrokernels kPixelMicrokernels = pixel::MakeTable();
inline constexpr ScalingMicrokernels kScalingMicrokernels = scaling::MakeTable();
inline constexpr StatisticsMicrokernels kStatisticsMicrokernels = statistics::MakeTable();
inline constexpr WarpMicrokernels kWarpMicrokernels = warp::MakeTable();

consteval VisionMicrokernels MakeVisionTable() {
  return {.colour = &kColourMicrokernels,
          .edge = &kEdgeMicrokernels,
          .feature = &kFeatureMicrokernels,
          .filter = &kFilterMicrokernels,
          .pixel = &kPixelMicrokernels,
          .scaling = &kScalingMicrokernels,
          .statistics = &kStatisticsMicrokernels,
          .warp = &kWarpMicrokernels};
}

}  // namespace sennit::cpu::HWY_NAMESPACE
