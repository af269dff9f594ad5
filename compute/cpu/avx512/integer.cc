#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/avx512/vnni.h"
#include "compute/cpu/simd/integer/table.h"
#include "compute/cpu/simd/integer/x86.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

// 6x64 and 8x48 keep 24 sums in the 32 registers.
struct Avx512Products : WideProducts {
  static constexpr std::array<size_t, 4> kRows{8, 8, 8, 6};
};

// In assembly, so that the code around these two instructions is that of plain AVX-512.
struct VnniProducts : Avx512Products {
  static constexpr RowForm kRowForm = RowForm::kUnsigned;
  static constexpr size_t kDepthGroup = 4;

  static HWY_INLINE IntVec LoadWeights(const int8_t* b) { return {_mm512_loadu_si512(b)}; }

  static HWY_INLINE IntVec AddProducts(IntVec sums, IntVec a, IntVec b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
    return sums;
  }

  static HWY_INLINE void AddTap(IntVec (&sums)[1], const uint8_t* input,
                                const IntVec (&weights)[1]) {
    asm("vpdpwssd %2, %1, %0"
        : "+v"(sums[0].raw)
        : "v"(LoadUnsigned(input).raw), "v"(weights[0].raw));
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();

namespace sennit::cpu {

namespace simd = HWY_NAMESPACE::integer;

constinit const IntegerMicrokernels kAvx512Integers =
    simd::MakeTable<simd::BroadcastTiles<simd::Avx512Products>>();
constinit const IntegerMicrokernels kAvx512VnniIntegers = []() consteval {
  using Tiles = simd::BroadcastTiles<simd::VnniProducts>;
  IntegerMicrokernels table = simd::MakeTable<Tiles>();
  table.gemm = simd::VnniGemm<Tiles>;
  table.depthwise = simd::VnniDepthwise<Tiles>;
  return table;
}();

}  // namespace sennit::cpu
