// Budgeting the vector registers.
#pragma once

#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// The sums that a tile may keep, leaving a quarter of the registers for its operands.
inline constexpr size_t kTileSums = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 24 : 12;

// Stops GCC from repeating a load as the memory operand of each instruction that uses it.
HWY_INLINE Vec InRegister(Vec value) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(value.raw));
#endif
  return value;
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
