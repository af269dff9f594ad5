// The pooling microkernels.
#pragma once

#include <algorithm>
#include <limits>

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// A NaN wins.
struct MaxReduction {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  static HWY_INLINE Vec Combine(Vec total, Vec value) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    // Max returns its second operand if either is a NaN.
    return hn::IfThenElse(hn::IsNaN(value), value, hn::Max(value, total));
#elif HWY_TARGET == HWY_NEON
    return Vec(vmaxq_f32(total.raw, value.raw));
#else
    return hn::IfThenElse(hn::Or(value > total, hn::IsNaN(value)), value, total);
#endif
  }
};

struct SumReduction {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Vec Combine(Vec total, Vec value) { return total + value; }
};

// Each row is reduced on its own first, which keeps the rounding error of a large sum small.
template <typename Reduction, size_t kVectors, typename Lanes>
HWY_INLINE void PoolVectors(const PoolWindow& window, size_t channel, Lanes lanes, float scale,
                            float* output) {
  Vec totals[kVectors];
  SENNIT_UNROLL for (Vec& total : totals) total = Splat(Reduction::kIdentity);
  for (size_t y = 0; y < window.rows; ++y) {
    Vec of_row[kVectors];
    SENNIT_UNROLL for (Vec& total : of_row) total = Splat(Reduction::kIdentity);
    for (size_t x = 0; x < window.columns; ++x) {
      const float* pixel =
          window.input + (y * window.row_stride) + (x * window.column_stride) + channel;
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        of_row[v] = Reduction::Combine(of_row[v], lanes.Load(pixel + (v * kLanes)));
      }
    }
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      totals[v] = Reduction::Combine(totals[v], of_row[v]);
    }
  }
  SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
    lanes.Store(totals[v] * Splat(scale), output + channel + (v * kLanes));
  }
}

template <typename Reduction>
void Pool(const PoolWindow& window, float scale, float* output) {
  constexpr size_t kVectors = 4;
  size_t channel = 0;
  for (; channel + (kVectors * kLanes) <= window.channels; channel += kVectors * kLanes) {
    PoolVectors<Reduction, kVectors>(window, channel, Whole{}, scale, output);
  }
  for (; channel < window.channels; channel += kLanes) {
    const Part lanes{std::min(kLanes, window.channels - channel)};
    PoolVectors<Reduction, 1>(window, channel, lanes, scale, output);
  }
}

inline void MaxPool(const PoolWindow& window, float* output) {
  Pool<MaxReduction>(window, 1, output);
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
