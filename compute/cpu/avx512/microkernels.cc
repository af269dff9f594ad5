#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/simd/table.h"

namespace sennit::cpu {
namespace HWY_NAMESPACE {

// 6x64 and 8x48 keep 24 sums in the 32 registers. Narrower tiles stop at eight rows, since each row
// also needs a general register for its address.
struct Avx512Tiles : BroadcastLoop {
  static constexpr std::array<size_t, 4> kRows{8, 8, 8, 6};
};

}  // namespace HWY_NAMESPACE

constinit const Microkernels kAvx512Microkernels =
    HWY_NAMESPACE::MakeMicrokernels<HWY_NAMESPACE::Avx512Tiles>("avx512");

}  // namespace sennit::cpu
