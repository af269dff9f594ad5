#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/table.h"

namespace sennit::cpu {
namespace HWY_NAMESPACE {

// A vector is one float, and 3x4 keeps 12 sums in registers.
struct PortableTiles : BroadcastLoop {
  static constexpr std::array<size_t, 4> kRows{3, 3, 3, 3};
};

}  // namespace HWY_NAMESPACE

constinit const Microkernels kPortableMicrokernels =
    HWY_NAMESPACE::MakeMicrokernels<HWY_NAMESPACE::PortableTiles>("portable");

}  // namespace sennit::cpu
