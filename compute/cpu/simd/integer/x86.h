// Exact products for x86 without VNNI. Its 8-bit multiply-add saturates, so these use 16 bits.
#pragma once

#include "compute/cpu/simd/integer/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

struct WideProducts {
  static constexpr RowForm kRowForm = RowForm::kWide;
  static constexpr size_t kDepthGroup = 2;
  static constexpr size_t kTapVectors = 1;

  static HWY_INLINE IntVec Broadcast(const uint8_t* a) {
    int32_t group = 0;
    std::memcpy(&group, a, sizeof(group));
    return hn::Set(kInts, group);
  }

  static HWY_INLINE IntVec LoadWeights(const int8_t* b) {
    constexpr hn::ScalableTag<int16_t> kShorts;
    constexpr hn::Rebind<int8_t, hn::ScalableTag<int16_t>> kWeights;
    return hn::BitCast(kInts, hn::PromoteTo(kShorts, hn::LoadU(kWeights, b)));
  }

  // In assembly, or GCC does all of a tile's multiplications first and spills them.
  static HWY_INLINE IntVec AddProducts(IntVec sums, IntVec a, IntVec b) {
    IntVec products;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sums.raw), "=&v"(products.raw)
        : "v"(a.raw), "v"(b.raw));
    return sums;
  }

  static HWY_INLINE void AddTap(IntVec (&sums)[1], const uint8_t* input,
                                const IntVec (&weights)[1]) {
    sums[0] = AddProducts(sums[0], LoadUnsigned(input), weights[0]);
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
