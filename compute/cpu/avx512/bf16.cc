#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/simd/vector.h"

#undef HWY_TARGET_STR
#define HWY_TARGET_STR HWY_TARGET_STR_AVX3 ",avx512bf16"
#include "compute/cpu/simd/half.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

struct Bf16Product {
  static HWY_INLINE Vec MulAdd(Vec a, Vec b, Vec sum) {
    return {_mm512_dpbf16_ps(sum.raw, reinterpret_cast<__m512bh>(a.raw),
                             reinterpret_cast<__m512bh>(b.raw))};
  }
};

// VDPBF16PS takes six cycles on Zen, so two pipes need twelve sums or more.
struct Avx512Bf16 : BroadcastLoopOf<Bf16Product> {
  static constexpr std::array<size_t, 4> kRows{8, 8, 8, 6};
  static constexpr DataType kType = DataType::kBfloat16;
  static constexpr bool kInterleaves = true;

  static HWY_INLINE Vec Widen(const uint16_t* from, size_t count) {
    const __m256i bits = count == kLanes ? _mm256_loadu_epi16(from)
                                         : _mm256_maskz_loadu_epi16((1U << count) - 1, from);
    return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16))};
  }

  static HWY_INLINE void Narrow(Vec value, size_t count, uint16_t* to) {
    const auto bits = reinterpret_cast<__m256i>(_mm512_cvtneps_pbh(value.raw));
    if (count == kLanes) return _mm256_storeu_epi16(to, bits);
    _mm256_mask_storeu_epi16(to, (1U << count) - 1, bits);
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace sennit::cpu {

constinit const HalfArithmetic kAvx512Bf16Arithmetic =
    HWY_NAMESPACE::MakeHalfArithmetic<HWY_NAMESPACE::Avx512Bf16>();

}  // namespace sennit::cpu
