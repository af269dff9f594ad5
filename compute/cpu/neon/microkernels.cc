#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/neon/lane_loop.h"
#include "compute/cpu/simd/table.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

struct FloatLaneProduct : FloatProduct {
  template <int kLane>
  static HWY_INLINE Vec MulAddLane(Vec a, Vec b, Vec sum) {
    return Vec(vfmaq_laneq_f32(sum.raw, b.raw, a.raw, kLane));
  }
};

using NeonTiles = LaneLoopOf<FloatLaneProduct>;

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace sennit::cpu {

constinit const Microkernels kNeonMicrokernels =
    HWY_NAMESPACE::MakeMicrokernels<HWY_NAMESPACE::NeonTiles>("neon");

}  // namespace sennit::cpu
