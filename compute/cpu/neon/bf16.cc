#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/neon/half_lanes.h"

#undef HWY_TARGET_STR
#define HWY_TARGET_STR "arch=armv8.2-a+crypto+bf16"
#include "compute/cpu/neon/lane_loop.h"
#include "compute/cpu/simd/half.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

struct Bf16Product {
  static HWY_INLINE Vec MulAdd(Vec a, Vec b, Vec sum) {
    return Vec(vbfdotq_f32(sum.raw, vreinterpretq_bf16_f32(b.raw), vreinterpretq_bf16_f32(a.raw)));
  }

  template <int kLane>
  static HWY_INLINE Vec MulAddLane(Vec a, Vec b, Vec sum) {
    return Vec(vbfdotq_laneq_f32(sum.raw, vreinterpretq_bf16_f32(b.raw),
                                 vreinterpretq_bf16_f32(a.raw), kLane));
  }
};

struct NeonBf16 : LaneLoopOf<Bf16Product> {
  static constexpr DataType kType = DataType::kBfloat16;
  static constexpr bool kInterleaves = true;

  static HWY_INLINE Vec Widen(const uint16_t* from, size_t count) {
    return Vec(vreinterpretq_f32_u32(vshll_n_u16(LoadHalves(from, count), 16)));
  }

  static HWY_INLINE void Narrow(Vec value, size_t count, uint16_t* to) {
    StoreHalves(vreinterpret_u16_bf16(vcvt_bf16_f32(value.raw)), count, to);
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace sennit::cpu {

constinit const HalfArithmetic kNeonBf16Arithmetic =
    HWY_NAMESPACE::MakeHalfArithmetic<HWY_NAMESPACE::NeonBf16>();

}  // namespace sennit::cpu
