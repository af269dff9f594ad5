// Memory access to the first `count` of four 16-bit lanes. The others load as zero.
#pragma once

#include <cstdint>

#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

HWY_INLINE uint16x4_t LoadHalves(const uint16_t* from, size_t count) {
  if (count == kLanes) return vld1_u16(from);
  uint16x4_t lanes = vld1_lane_u16(from, vdup_n_u16(0), 0);
  if (count > 1) lanes = vld1_lane_u16(from + 1, lanes, 1);
  return count > 2 ? vld1_lane_u16(from + 2, lanes, 2) : lanes;
}

HWY_INLINE void StoreHalves(uint16x4_t lanes, size_t count, uint16_t* to) {
  if (count == kLanes) return vst1_u16(to, lanes);
  vst1_lane_u16(to, lanes, 0);
  if (count > 1) vst1_lane_u16(to + 1, lanes, 1);
  if (count > 2) vst1_lane_u16(to + 2, lanes, 2);
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
