#define HWY_BASELINE_TARGETS HWY_AVX2
#include "compute/cpu/simd/integer/table.h"
#include "compute/cpu/simd/integer/x86.h"

namespace sennit::cpu {

namespace simd = HWY_NAMESPACE::integer;

namespace HWY_NAMESPACE::integer {

// 6x16 keeps 12 sums, two vectors of B, one of A and one product in the 16 registers.
struct Avx2Products : WideProducts {
  static constexpr std::array<size_t, 2> kRows{8, 6};
};

}  // namespace HWY_NAMESPACE::integer

constinit const IntegerMicrokernels kAvx2Integers =
    simd::MakeTable<simd::BroadcastTiles<simd::Avx2Products>>();

}  // namespace sennit::cpu
