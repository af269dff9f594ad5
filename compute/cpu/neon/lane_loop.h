// The inner loop of NEON's matrix products.
#pragma once

#include "compute/cpu/simd/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// Loads four elements of each row of A at once, and multiplies by lane with
// `Product::MulAddLane<kLane>(a, b, sum)`. 5x16 keeps 20 sums, 5 vectors of A and 4 of B in the 32
// registers.
template <typename Product>
struct LaneLoopOf {
  static constexpr std::array<size_t, 4> kRows{8, 8, 6, 5};

  template <int kLane, size_t kHeight, size_t kVectors>
  static HWY_INLINE void AccumulateLane(Vec (&sums)[kHeight][kVectors], const Vec (&a)[kHeight],
                                        PanelCursor& panel) {
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const Vec b = Whole::Load(panel.row + (v * kLanes));
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        sums[r][v] = Product::template MulAddLane<kLane>(a[r], b, sums[r][v]);
      }
    }
    panel.Advance(kVectors * kLanes);
  }

  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void Accumulate(Vec (&sums)[kHeight][kVectors], const float* (&a)[kHeight],
                                    size_t depth, PanelCursor& panel) {
    for (; depth >= kLanes; depth -= kLanes) {
      Vec elements[kHeight];
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        elements[r] = Whole::Load(a[r]);
        a[r] += kLanes;
      }
      AccumulateLane<0>(sums, elements, panel);
      AccumulateLane<1>(sums, elements, panel);
      AccumulateLane<2>(sums, elements, panel);
      AccumulateLane<3>(sums, elements, panel);
    }
    BroadcastLoopOf<Product>::Accumulate(sums, a, depth, panel);
  }
};

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
