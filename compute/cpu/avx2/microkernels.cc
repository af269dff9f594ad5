#define HWY_BASELINE_TARGETS HWY_AVX2
#include "compute/cpu/simd/table.h"

namespace sennit::cpu {
namespace HWY_NAMESPACE {

// 6x16 keeps 12 sums in the 16 registers.
struct Avx2Tiles : BroadcastLoop {
  static constexpr std::array<size_t, 2> kRows{8, 6};
};

}  // namespace HWY_NAMESPACE

constinit const Microkernels kAvx2Microkernels =
    HWY_NAMESPACE::MakeMicrokernels<HWY_NAMESPACE::Avx2Tiles>("avx2");

}  // namespace sennit::cpu
