// The scores of FAST and Harris, and their peaks.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/feature/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::feature {

template <bool kMax, typename V>
HWY_INLINE V Extreme(V a, V b) {
  return kMax ? hn::Max(a, b) : hn::Min(a, b);
}

// The darkest pixel of the brightest arc of nine or, if not `kBright`, the converse. Two arcs share
// each run of eight that starts at an odd place.
template <bool kBright, typename V>
HWY_INLINE V BestArc(const V (&circle)[16]) {
  V twos[8];
  V fours[8];
  SENNIT_UNROLL for (int i = 0; i < 8; ++i) {
    twos[i] = Extreme<!kBright>(circle[(2 * i) + 1], circle[((2 * i) + 2) % 16]);
  }
  SENNIT_UNROLL for (int i = 0; i < 8; ++i) fours[i] =
      Extreme<!kBright>(twos[i], twos[(i + 1) % 8]);
  V best = circle[0];
  SENNIT_UNROLL for (int i = 0; i < 8; ++i) {
    const V eight = Extreme<!kBright>(fours[i], fours[(i + 2) % 8]);
    const V ninth = Extreme<kBright>(circle[2 * i], circle[((2 * i) + 9) % 16]);
    const V arc = Extreme<!kBright>(eight, ninth);
    best = i == 0 ? arc : Extreme<kBright>(best, arc);
  }
  return best;
}

template <typename D>
HWY_INLINE hn::Vec<D> FastScore(D d, const uint8_t* pixel, ptrdiff_t width, uint8_t threshold) {
  constexpr int kRows[] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};
  hn::Vec<D> circle[16];
  SENNIT_UNROLL for (int i = 0; i < 16; ++i) {
    circle[i] = hn::LoadU(d, pixel + (kRows[i] * width) + kRows[(i + 4) % 16]);
  }
  const auto centre = hn::LoadU(d, pixel);
  const auto least = hn::Set(d, threshold);
  // Every arc holds one of each two opposite pixels.
  const auto high = hn::Min(hn::Max(circle[0], circle[8]), hn::Max(circle[4], circle[12]));
  const auto low = hn::Max(hn::Min(circle[0], circle[8]), hn::Min(circle[4], circle[12]));
  const auto bound = hn::Max(hn::SaturatedSub(high, centre), hn::SaturatedSub(centre, low));
  if (hn::AllFalse(d, bound > least)) return hn::Zero(d);
  const auto contrast = hn::Max(hn::SaturatedSub(BestArc<true>(circle), centre),
                                hn::SaturatedSub(centre, BestArc<false>(circle)));
  return hn::IfThenElseZero(contrast > least, contrast - hn::Set(d, 1));
}

// `count` is at least a vector, so the last may overlap the one before.
template <typename D>
void FastScoresOf(D d, const uint8_t* pixels, size_t width, size_t count, uint8_t threshold,
                  uint8_t* scores) {
  for (size_t next = 0; next < count; next += hn::Lanes(d)) {
    const size_t x = std::min(next, count - hn::Lanes(d));
    hn::StoreU(FastScore(d, pixels + x, width, threshold), d, scores + x);
  }
}

inline void FastScores(const uint8_t* pixels, size_t width, size_t count, uint8_t threshold,
                       uint8_t* scores) {
  constexpr hn::ScalableTag<uint8_t> kBytes;
  if (count >= hn::Lanes(kBytes))
    return FastScoresOf(kBytes, pixels, width, count, threshold, scores);
  FastScoresOf(hn::CappedTag<uint8_t, 1>(), pixels, width, count, threshold, scores);
}

HWY_INLINE void AddMoment(const uint8_t* above, const uint8_t* row, const uint8_t* below,
                          size_t left, size_t x, size_t right, int32_t sign, int32_t* sums,
                          size_t pitch) {
  const int32_t falling = below[right] - above[left];
  const int32_t rising = above[right] - below[left];
  const int32_t dx = falling + rising + (2 * (row[right] - row[left]));
  const int32_t dy = falling - rising + (2 * (below[x] - above[x]));
  sums[x] += sign * dx * dx;
  sums[pitch + x] += sign * dx * dy;
  sums[(2 * pitch) + x] += sign * dy * dy;
}

inline void AddMoments(ThreeRows<uint8_t> rows, size_t width, int32_t sign, int32_t* sums,
                       size_t pitch) {
  const uint8_t* above = rows.above;
  const uint8_t* row = rows.row;
  const uint8_t* below = rows.below;
  const size_t last = width - 1;
  const size_t second = std::min<size_t>(last, 1);
  AddMoment(above, row, below, second, 0, second, sign, sums, pitch);
#pragma omp simd
  for (size_t x = 1; x < last; ++x)
    AddMoment(above, row, below, x - 1, x, x + 1, sign, sums, pitch);
  if (last > 0) AddMoment(above, row, below, last - 1, last, last - 1, sign, sums, pitch);
}

// Rounds once, even where Highway's MulAdd does not.
HWY_INLINE Vec Fused(Vec a, Vec b, Vec c) {
#if HWY_TARGET == HWY_SCALAR
  return Splat(std::fma(a.raw, b.raw, c.raw));
#else
  return hn::MulAdd(a, b, c);
#endif
}

HWY_INLINE Vec SumAcross(const int32_t* sums, size_t count) {
  constexpr hn::ScalableTag<int32_t> kInts;
  auto sum = hn::LoadU(kInts, sums);
  for (size_t i = 1; i < count; ++i) sum = sum + hn::LoadU(kInts, sums + i);
  return hn::ConvertTo(kFloats, sum);
}

inline void HarrisScores(const int32_t* sums, size_t pitch, size_t width, size_t block, float k,
                         float scale, float* scores) {
  for (size_t x = 0; x < width; x += kLanes) {
    const Vec xx = SumAcross(sums + x, block);
    const Vec xy = SumAcross(sums + pitch + x, block);
    const Vec yy = SumAcross(sums + (2 * pitch) + x, block);
    const Vec score = Fused(Splat(-k) * (xx + yy), xx + yy, Fused(xx, yy, hn::Neg(xy) * xy));
    Part{std::min(kLanes, width - x)}.Store(score * Splat(scale), scores + x);
  }
}

inline float Largest(const float* values, size_t count) {
  float best = 0;
#pragma omp simd reduction(max : best)
  for (size_t i = 0; i < count; ++i) best = values[i] > best ? values[i] : best;
  return best;
}

// Looks from `x` on, while a whole vector is left. Returns the end of the list.
template <typename D, typename T>
HWY_INLINE uint16_t* AppendPeaks(D d, const T* row, size_t width, size_t& x, T least, bool suppress,
                                 uint16_t* columns) {
  for (; x + hn::Lanes(d) < width; x += hn::Lanes(d)) {
    const auto score = hn::LoadU(d, row + x);
    auto peak = score > hn::Set(d, least);
    if (hn::AllFalse(d, peak)) continue;
    if (suppress) {
      auto rival = hn::Max(hn::LoadU(d, row + x - 1), hn::LoadU(d, row + x + 1));
      for (const T* line : {row + x - width, row + x + width}) {
        rival = hn::Max(hn::Max(rival, hn::LoadU(d, line)),
                        hn::Max(hn::LoadU(d, line - 1), hn::LoadU(d, line + 1)));
      }
      peak = sizeof(T) == 1 ? hn::And(peak, score > rival) : hn::AndNot(rival > score, peak);
    }
    uint64_t bits = 0;
    hn::StoreMaskBits(d, peak, reinterpret_cast<uint8_t*>(&bits));
    for (; bits != 0; bits &= bits - 1) *columns++ = x + std::countr_zero(bits);
  }
  return columns;
}

template <typename T>
HWY_INLINE size_t Peaks(const T* row, size_t width, T least, bool suppress, uint16_t* columns) {
  size_t x = 1;
  uint16_t* end = AppendPeaks(hn::ScalableTag<T>(), row, width, x, least, suppress, columns);
  return AppendPeaks(hn::CappedTag<T, 1>(), row, width, x, least, suppress, end) - columns;
}

inline size_t BytePeaks(const uint8_t* row, size_t width, bool suppress, uint16_t* columns) {
  return Peaks<uint8_t>(row, width, 0, suppress, columns);
}

inline size_t FloatPeaks(const float* row, size_t width, float least, uint16_t* columns) {
  return Peaks(row, width, least, true, columns);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::feature
HWY_AFTER_NAMESPACE();
