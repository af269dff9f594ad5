// The loop of every `CombineRows`.
#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/filter/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::filter {

template <typename T>
HWY_INLINE const T* At(const RowTerm& term, size_t x) {
  return static_cast<const T*>(term.row) + x;
}

// The last block overlaps the one before, so no access is partial.
template <typename Combiner, size_t kVectors, typename D>
HWY_INLINE bool CombineInBlocks(D d, RowTerms rows, void* output) {
  constexpr size_t kBlock = kVectors * hn::MaxLanes(D());
  if (rows.length < kBlock) return false;
  for (size_t next = 0; next < rows.length; next += kBlock) {
    const size_t x = HWY_MIN(next, rows.length - kBlock);
    Combiner::template Block<kVectors>(d, rows, x,
                                       static_cast<typename Combiner::Output*>(output) + x);
  }
  return true;
}

// `Combiner::Block<n>(d, rows, x, output)` makes n vectors of `Lane` from element x on, and stores
// them as `Output`. `kVectors` at once share the work of walking through the terms.
template <typename Combiner, size_t kVectors = 4>
void Combine(const RowTerms& rows, void* output) {
  const hn::ScalableTag<typename Combiner::Lane> whole;
  if constexpr (kVectors > 1) {
    if (CombineInBlocks<Combiner, kVectors>(whole, rows, output)) return;
  }
  if (CombineInBlocks<Combiner, 1>(whole, rows, output)) return;
  CombineInBlocks<Combiner, 1>(hn::CappedTag<typename Combiner::Lane, 1>(), rows, output);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
HWY_AFTER_NAMESPACE();
