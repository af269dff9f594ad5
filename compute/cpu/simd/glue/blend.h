// The resampling microkernel. Taps of no weight are skipped, so an infinity under one stays put.
#pragma once

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::glue {

template <size_t kVectors, typename Lanes>
HWY_INLINE void BlendVectors(const RowBlend& blend, size_t row, size_t column, Lanes lanes) {
  Vec sums[kVectors];
  SENNIT_UNROLL for (Vec& sum : sums) sum = Splat(0);
  for (size_t tap = row * blend.taps; tap < (row + 1) * blend.taps; ++tap) {
    if (blend.weights[tap] == 0) continue;
    const Vec weight = Splat(blend.weights[tap]);
    const float* from = blend.input + (blend.indices[tap] * blend.columns) + column;
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(weight, lanes.Load(from + (v * kLanes)), sums[v]);
    }
  }
  float* to = blend.output + (row * blend.columns) + column;
  SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) lanes.Store(sums[v], to + (v * kLanes));
}

inline void BlendElements(const RowBlend& blend) {
  for (size_t row = 0; row < blend.rows; ++row) {
    float sum = 0;
    for (size_t tap = row * blend.taps; tap < (row + 1) * blend.taps; ++tap) {
      if (blend.weights[tap] != 0) sum += blend.weights[tap] * blend.input[blend.indices[tap]];
    }
    blend.output[row] = sum;
  }
}

inline void BlendRows(const RowBlend& shared) {
  constexpr size_t kVectors = 4;
  // A copy, which the compiler knows that no store changes.
  const RowBlend blend = shared;
  if (blend.columns == 1) return BlendElements(blend);
  for (size_t row = 0; row < blend.rows; ++row) {
    size_t column = 0;
    for (; column + (kVectors * kLanes) <= blend.columns; column += kVectors * kLanes) {
      BlendVectors<kVectors>(blend, row, column, Whole{});
    }
    for (; column < blend.columns; column += kLanes) {
      BlendVectors<1>(blend, row, column, Part{HWY_MIN(kLanes, blend.columns - column)});
    }
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue
HWY_AFTER_NAMESPACE();
