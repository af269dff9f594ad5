// The microkernels of the image statistics.
#pragma once

#include <algorithm>

#include "compute/cpu/simd/integer/bytes.h"
#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/statistics/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::statistics {

using integer::kByteLanes;
using integer::kBytes;
using integer::kInts;

// A tile's sums fit 31 bits.
inline void AddMoments(const uint8_t* plane, size_t count, LevelMoments& moments) {
  int32_t sum = 0;
  int32_t squares = 0;
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint16_t> pairs;
  const hn::ScalableTag<int16_t> shorts;
  auto sums = hn::Zero(kInts);
  integer::IntVec products[4] = {sums, sums, sums, sums};
  for (; i + kByteLanes <= count; i += kByteLanes) {
    const auto bytes = hn::LoadU(kBytes, plane + i);
    const auto even = hn::BitCast(shorts, bytes) & hn::Set(shorts, UINT8_MAX);
    const auto odd = hn::BitCast(shorts, hn::ShiftRight<8>(hn::BitCast(pairs, bytes)));
    sums = sums + hn::BitCast(kInts, hn::SumsOf8(bytes));
    products[0] = hn::ReorderWidenMulAccumulate(kInts, even, even, products[0], products[1]);
    products[2] = hn::ReorderWidenMulAccumulate(kInts, odd, odd, products[2], products[3]);
  }
  sum = hn::GetLane(hn::SumOfLanes(kInts, sums));
  squares =
      hn::GetLane(hn::SumOfLanes(kInts, products[0] + products[1] + products[2] + products[3]));
#else
#pragma omp simd reduction(+ : sum, squares)
#endif
  for (size_t j = i; j < count; ++j) {
    sum += plane[j];
    squares += plane[j] * plane[j];
  }
  moments.sum += sum;
  moments.squares += squares;
}

inline LevelBounds WidenBounds(const uint8_t* plane, size_t count, LevelBounds bounds) {
  const auto widen = [&](const uint8_t* levels, size_t size) {
    for (size_t i = 0; i < size; ++i) {
      bounds = {std::min(bounds.least, levels[i]), std::max(bounds.greatest, levels[i])};
    }
  };
  const auto old_least = hn::Set(kBytes, bounds.least);
  const auto old_greatest = hn::Set(kBytes, bounds.greatest);
  auto least = old_least;
  auto greatest = old_greatest;
  const size_t whole = count - (count % kByteLanes);
#pragma GCC unroll 4
  for (size_t i = 0; i < whole; i += kByteLanes) {
    const auto levels = hn::LoadU(kBytes, plane + i);
    least = hn::Min(least, levels);
    greatest = hn::Max(greatest, levels);
  }
  // Few tiles change the bounds.
  if (!hn::AllTrue(kBytes, hn::And(least == old_least, greatest == old_greatest))) {
    uint8_t lanes[2 * kByteLanes];
    hn::StoreU(least, kBytes, lanes);
    hn::StoreU(greatest, kBytes, lanes + kByteLanes);
    widen(lanes, sizeof(lanes));
  }
  widen(plane + whole, count - whole);
  return bounds;
}

inline void AddRow(const uint8_t* row, size_t count, uint32_t* sums) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i) sums[i] += row[i];
}

#if HWY_TARGET != HWY_SCALAR
// These two do the start of `IntegrateRow`, and return how many elements that was.
HWY_INLINE size_t IntegrateGrey(const uint8_t* row, size_t count, const uint32_t* above,
                                uint32_t* output) {
  const hn::Full128<uint16_t> shorts;
  const hn::Full128<uint32_t> words;
  const hn::Half<hn::Full128<uint16_t>> half;
  auto before = hn::Zero(words);
  size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    auto sums = hn::PromoteTo(shorts, hn::LoadU(hn::Full64<uint8_t>(), row + i));
    sums = sums + hn::ShiftLeftLanes<1>(shorts, sums);
    sums = sums + hn::ShiftLeftLanes<2>(shorts, sums);
    sums = sums + hn::ShiftLeftLanes<4>(shorts, sums);
    const auto low = hn::PromoteTo(words, hn::LowerHalf(half, sums));
    const auto high = hn::PromoteTo(words, hn::UpperHalf(half, sums));
    hn::StoreU(hn::LoadU(words, above + i) + before + low, words, output + i);
    hn::StoreU(hn::LoadU(words, above + i + 4) + before + high, words, output + i + 4);
    before = before + hn::Broadcast<3>(high);
  }
  return i;
}

// A vector holds a pixel. What its spare lanes store, the next pixel overwrites.
HWY_INLINE size_t IntegrateColour(const uint8_t* row, size_t count, size_t channels,
                                  const uint32_t* above, uint32_t* output) {
  const hn::Full128<uint32_t> words;
  auto sums = hn::Zero(words);
  size_t i = 0;
  for (; i + 4 <= count; i += channels) {
    sums = sums + hn::PromoteTo(words, hn::LoadU(hn::Full32<uint8_t>(), row + i));
    hn::StoreU(hn::LoadU(words, above + i) + sums, words, output + i);
  }
  return i;
}
#endif

inline void IntegrateRow(const uint8_t* row, size_t count, size_t channels, const uint32_t* above,
                         uint32_t* output) {
  size_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  done = channels == 1 ? IntegrateGrey(row, count, above, output)
                       : IntegrateColour(row, count, channels, above, output);
#endif
  for (size_t first = done; first < done + channels; ++first) {
    uint32_t sum = done == 0 ? 0 : output[first - channels] - above[first - channels];
    for (size_t i = first; i < count; i += channels) {
      sum += row[i];
      output[i] = above[i] + sum;
    }
  }
}

consteval StatisticsMicrokernels MakeTable() {
  return {.add_moments = AddMoments,
          .widen_bounds = WidenBounds,
          .add_row = AddRow,
          .integrate_row = IntegrateRow};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::statistics
HWY_AFTER_NAMESPACE();
