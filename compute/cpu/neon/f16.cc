#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/neon/half_lanes.h"

#undef HWY_TARGET_STR
#define HWY_TARGET_STR "arch=armv8.2-a+crypto+fp16"
#include "compute/cpu/simd/half.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// FMLAL, which widens as it multiplies, is no faster than float32. So short runs of products are
// summed in f16, eight lanes at a time, and each run's sum is added to the tile in float32.
struct NeonF16 {
  // 8x16 keeps 16 sums of runs in registers, enough for four pipes. The tile itself, which is
  // touched once in a run, spills to the stack.
  static constexpr std::array<size_t, 4> kRows{8, 8, 8, 8};
  static constexpr DataType kType = DataType::kFloat16;
  static constexpr bool kInterleaves = false;
  // A run of 32 products loses less than rounding its operands to bf16 would.
  static constexpr size_t kRunPairs = 16;

  template <size_t kHeight, size_t kVectors>
  using Runs = float16x8_t[kHeight][(kVectors + 1) / 2];

  static HWY_INLINE Vec Widen(const uint16_t* from, size_t count) {
    return Vec(vcvt_f32_f16(vreinterpret_f16_u16(LoadHalves(from, count))));
  }

  static HWY_INLINE void Narrow(Vec value, size_t count, uint16_t* to) {
    StoreHalves(vreinterpret_u16_f16(vcvt_f16_f32(value.raw)), count, to);
  }

  // Multiplies one lane of `a` by the half of a panel's row that starts at `b`.
  template <int kLane, size_t kHeight, size_t kVectors>
  static HWY_INLINE void AccumulateLane(Runs<kHeight, kVectors>& runs,
                                        const float32x4_t (&a)[kHeight], const float* b) {
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; v += 2, b += kLanes) {
      const float16x8_t columns = vreinterpretq_f16_f32(
          v + 1 < kVectors ? vld1q_f32(b) : vcombine_f32(vld1_f32(b), vdup_n_f32(0)));
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        // From the intrinsic, GCC 12 makes a load and a move for each lane of A.
        asm("fmla %0.8h, %1.8h, %2.h[%3]"
            : "+w"(runs[r][v / 2])
            : "w"(columns), "x"(a[r]), "i"(kLane));
      }
    }
  }

  template <int kPair, size_t kHeight, size_t kVectors>
  static HWY_INLINE void AccumulatePair(Runs<kHeight, kVectors>& runs,
                                        const float32x4_t (&a)[kHeight], PanelCursor& panel) {
    AccumulateLane<2 * kPair, kHeight, kVectors>(runs, a, panel.row);
    AccumulateLane<(2 * kPair) + 1, kHeight, kVectors>(runs, a,
                                                       panel.row + (kVectors * kLanes / 2));
    panel.Advance(kVectors * kLanes);
  }

  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void AccumulateRun(Runs<kHeight, kVectors>& runs, const float* (&a)[kHeight],
                                       size_t pairs, PanelCursor& panel) {
    float32x4_t elements[kHeight];
    for (; pairs >= kLanes; pairs -= kLanes) {
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; a[r++] += kLanes) elements[r] = vld1q_f32(a[r]);
      AccumulatePair<0, kHeight, kVectors>(runs, elements, panel);
      AccumulatePair<1, kHeight, kVectors>(runs, elements, panel);
      AccumulatePair<2, kHeight, kVectors>(runs, elements, panel);
      AccumulatePair<3, kHeight, kVectors>(runs, elements, panel);
    }
    for (; pairs > 0; --pairs) {
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) elements[r] = vld1q_dup_f32(a[r]++);
      AccumulatePair<0, kHeight, kVectors>(runs, elements, panel);
    }
  }

  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void Accumulate(Vec (&sums)[kHeight][kVectors], const float* (&a)[kHeight],
                                    size_t depth, PanelCursor& panel) {
    for (size_t done = 0; done < depth; done += kRunPairs) {
      Runs<kHeight, kVectors> runs{};
      AccumulateRun<kHeight, kVectors>(runs, a, HWY_MIN(depth - done, kRunPairs), panel);
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          const float16x8_t run = runs[r][v / 2];
          sums[r][v] += Vec(v % 2 == 0 ? vcvt_f32_f16(vget_low_f16(run)) : vcvt_high_f32_f16(run));
        }
      }
    }
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace sennit::cpu {

constinit const HalfArithmetic kNeonF16Arithmetic =
    HWY_NAMESPACE::MakeHalfArithmetic<HWY_NAMESPACE::NeonF16>();

}  // namespace sennit::cpu
