// Minima, maxima and medians of rows of bytes.
#pragma once

#include "compute/cpu/simd/vision/filter/combine.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::filter {

struct OfBytes {
  using Lane = uint8_t;
  using Output = uint8_t;
};

template <bool kMaximum>
struct Extreme : OfBytes {
  template <size_t kVectors, typename D>
  static HWY_INLINE void Block(D d, const RowTerms& rows, size_t x, uint8_t* output) {
    constexpr size_t kStep = hn::MaxLanes(D());
    hn::Vec<D> best[kVectors];
    SENNIT_UNROLL for (auto& value : best) value = hn::Set(d, kMaximum ? 0 : UINT8_MAX);
    for (size_t i = 0; i < rows.count; ++i) {
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        const auto value = hn::LoadU(d, At<uint8_t>(rows.terms[i], x + (v * kStep)));
        best[v] = kMaximum ? hn::Max(best[v], value) : hn::Min(best[v], value);
      }
    }
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(best[v], d, output + (v * kStep));
    }
  }
};

// The pairs that Batcher's odd-even merge sort puts in order, one after another.
struct SortingNetwork {
  consteval explicit SortingNetwork(size_t values) {
    for (size_t run = 1; run < values; run *= 2) {
      for (size_t gap = run; gap > 0; gap /= 2) {
        for (size_t i = gap % run; i + gap < values; ++i) {
          const bool leads = (i - (gap % run)) / gap % 2 == 0;
          if (!leads || i / (2 * run) != (i + gap) / (2 * run)) continue;
          first[count] = i;
          second[count++] = i + gap;
        }
      }
    }
  }

  // Enough for 25 values.
  static constexpr size_t kMaxPairs = 140;
  size_t first[kMaxPairs] = {};
  size_t second[kMaxPairs] = {};
  size_t count = 0;
};

// Sorts in registers. The compiler drops the steps that the middle value does not depend on.
template <size_t kCount>
struct SortedMedian : OfBytes {
  static constexpr SortingNetwork kNetwork{kCount};

  template <size_t kVectors, typename D>
  static HWY_INLINE void Block(D d, const RowTerms& rows, size_t x, uint8_t* output) {
    static_assert(kVectors == 1);
    hn::Vec<D> values[kCount];
    SENNIT_UNROLL for (size_t i = 0; i < kCount; ++i) {
      values[i] = hn::LoadU(d, At<uint8_t>(rows.terms[i], x));
    }
#pragma GCC unroll 140
    for (size_t step = 0; step < kNetwork.count; ++step) {
      const auto a = values[kNetwork.first[step]];
      const auto b = values[kNetwork.second[step]];
      values[kNetwork.first[step]] = hn::Min(a, b);
      values[kNetwork.second[step]] = hn::Max(a, b);
    }
    hn::StoreU(values[kCount / 2], d, output);
  }
};

// Finds, a bit at a time, the largest value that at most half of the terms are below.
struct CountedMedian : OfBytes {
  template <size_t kVectors, typename D>
  static HWY_INLINE void Block(D d, const RowTerms& rows, size_t x, uint8_t* output) {
    constexpr size_t kStep = hn::MaxLanes(D());
    hn::Vec<D> trials[kVectors];
    SENNIT_UNROLL for (auto& trial : trials) trial = hn::Zero(d);
    for (uint8_t bit = 128; bit != 0; bit /= 2) {
      SENNIT_UNROLL for (auto& trial : trials) trial = hn::Or(trial, hn::Set(d, bit));
      LowerIfTooHigh(d, rows, x, bit, trials);
    }
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(trials[v], d, output + (v * kStep));
    }
  }

  // A count may not fit a byte, so it has two digits in base 128. It starts so that passing half of
  // the terms carries into the upper one.
  template <size_t kVectors, typename D>
  static HWY_INLINE void LowerIfTooHigh(D d, const RowTerms& rows, size_t x, uint8_t bit,
                                        hn::Vec<D> (&trials)[kVectors]) {
    constexpr size_t kBase = 128;
    const size_t half = rows.count / 2;
    hn::Vec<D> units[kVectors];
    hn::Vec<D> carries[kVectors];
    SENNIT_UNROLL for (auto& digit : units) digit = hn::Set(d, kBase - 1 - (half % kBase));
    SENNIT_UNROLL for (auto& digit : carries) digit = hn::Zero(d);
    for (size_t first = 0; first < rows.count; first += kBase) {
      for (size_t i = first; i < HWY_MIN(first + kBase, rows.count); ++i) {
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          const auto value = hn::LoadU(d, At<uint8_t>(rows.terms[i], x + (v * hn::Lanes(d))));
          units[v] = hn::Add(units[v], hn::Min(hn::SaturatedSub(trials[v], value), hn::Set(d, 1)));
        }
      }
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        carries[v] = hn::Add(carries[v], hn::ShiftRight<7>(units[v]));
        units[v] = hn::And(units[v], hn::Set(d, kBase - 1));
      }
    }
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const auto too_high = hn::Gt(carries[v], hn::Set(d, half / kBase));
      trials[v] = hn::Xor(trials[v], hn::IfThenElseZero(too_high, hn::Set(d, bit)));
    }
  }
};

inline void Median(const RowTerms& rows, void* output) {
  if (rows.count == 9) return Combine<SortedMedian<9>, 1>(rows, output);
  if (rows.count == 25) return Combine<SortedMedian<25>, 1>(rows, output);
  Combine<CountedMedian>(rows, output);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
HWY_AFTER_NAMESPACE();
