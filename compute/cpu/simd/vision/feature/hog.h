// A block's weights are a function of the row times one of the column. So a band of rows is first
// summed down each column, and each of its blocks is then a short sum across.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/feature/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::feature {

inline void BlendRows(const uint8_t* upper, const uint8_t* lower, size_t count, uint16_t weight,
                      uint16_t* blend) {
  const uint16_t rest = 256 - weight;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) blend[i] = (upper[i] * rest) + (lower[i] * weight);
}

template <size_t kChannels>
HWY_INLINE void SplitChannels(const uint8_t* row, size_t width, float* planes, size_t pitch) {
#pragma omp simd
  for (size_t x = 0; x < width; ++x) {
    SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
      planes[(c * pitch) + x] = row[(x * kChannels) + c];
    }
  }
}

inline void HogPlanes(const uint8_t* row, size_t width, size_t channels, bool gamma, float* planes,
                      size_t pitch) {
  if (channels == 1) SplitChannels<1>(row, width, planes + 1, pitch);
  if (channels == 2) SplitChannels<2>(row, width, planes + 1, pitch);
  if (channels == 3) SplitChannels<3>(row, width, planes + 1, pitch);
  if (channels == 4) SplitChannels<4>(row, width, planes + 1, pitch);
  for (float* plane = planes; plane != planes + (channels * pitch); plane += pitch) {
    plane[0] = plane[2];
    plane[width + 1] = plane[width - 1];
    for (size_t x = 0; gamma && x < width + 2; x += kLanes) {
      Whole::Store(hn::Sqrt(Whole::Load(plane + x)), plane + x);
    }
  }
}

// A line's direction, from 0 to pi. The series is Abramowitz and Stegun's 4.4.49, good to 2e-8.
HWY_INLINE Vec Direction(Vec dx, Vec dy) {
  constexpr float kPi = std::numbers::pi_v<float>;
  const Vec x = hn::Abs(dx);
  const Vec y = hn::Abs(dy);
  const Vec slope = hn::Min(x, y) / hn::Max(hn::Max(x, y), Splat(1e-10F));
  const Vec square = slope * slope;
  constexpr float kSeries[] = {-0.0161657367F, 0.0429096138F, -0.0752896400F, 0.1065626393F,
                               -0.1420889944F, 0.1999355085F, -0.3333314528F, 1};
  Vec angle = Splat(0.0028662257F);
  SENNIT_UNROLL for (const float term : kSeries) angle = hn::MulAdd(angle, square, Splat(term));
  angle = angle * slope;
  angle = hn::IfThenElse(y > x, Splat(kPi / 2) - angle, angle);
  return hn::IfThenElse(dx * dy < Splat(0), Splat(kPi) - angle, angle);
}

// The votes of a run of pixels, for a slot and for the next.
struct Votes {
  static constexpr size_t kRun = 128;

  int32_t slots[kRun];
  float lower[kRun];
  float upper[kRun];
};

HWY_INLINE void CastVotes(ThreeRows<float> planes, size_t pitch, size_t x, size_t channels,
                          size_t bins, Votes& votes) {
  constexpr hn::ScalableTag<int32_t> kInts;
  Vec dx = Splat(0);
  Vec dy = Splat(0);
  Vec best = Splat(0);
  for (size_t at = x; at < x + (channels * pitch); at += pitch) {
    const Vec across = Whole::Load(planes.row + at + 2) - Whole::Load(planes.row + at);
    const Vec down = Whole::Load(planes.below + at + 1) - Whole::Load(planes.above + at + 1);
    // Each square is rounded alone, as in the reference.
    const Vec square = hn::MulAdd(across, across, Splat(0)) + hn::MulAdd(down, down, Splat(0));
    const auto longer = square > best;
    dx = hn::IfThenElse(longer, across, dx);
    dy = hn::IfThenElse(longer, down, dy);
    best = hn::IfThenElse(longer, square, best);
  }
  const Vec position =
      hn::MulAdd(Direction(dx, dy), Splat(static_cast<float>(bins) * std::numbers::inv_pi_v<float>),
                 Splat(0.5F));
  const auto slot = hn::ConvertTo(kInts, position);
  const Vec magnitude = hn::Sqrt(best);
  const Vec upper = magnitude * (position - hn::ConvertTo(kFloats, slot));
  hn::StoreU(slot, kInts, votes.slots + (x % Votes::kRun));
  Whole::Store(magnitude - upper, votes.lower + (x % Votes::kRun));
  Whole::Store(upper, votes.upper + (x % Votes::kRun));
}

inline void AddVotes(ThreeRows<float> planes, size_t pitch, size_t width, size_t channels,
                     const float* weights, HogColumns columns) {
  // The compiler's own vector, since Highway has none this long in portable code.
  using Quad = float __attribute__((vector_size(16)));
  const size_t depth = columns.depth();
  Votes votes;
  for (size_t first = 0; first < width; first += Votes::kRun) {
    const size_t count = std::min(Votes::kRun, width - first);
    for (size_t x = first; x < first + count; x += kLanes) {
      CastVotes(planes, pitch, x, channels, columns.bins, votes);
    }
    for (size_t pair = 0; pair < columns.pairs(); ++pair) {
      const Quad lower = {weights[2 * pair], weights[(2 * pair) + 1], 0, 0};
      const Quad upper = {0, 0, weights[2 * pair], weights[(2 * pair) + 1]};
      float* column = columns.sums + (first * depth) + (pair * (columns.bins + 2) * 2);
      for (size_t i = 0; i < count; ++i, column += depth) {
        float* slot = column + (ptrdiff_t{2} * votes.slots[i]);
        Quad sum;
        std::memcpy(&sum, slot, sizeof(sum));
        sum = sum + (lower * votes.lower[i]) + (upper * votes.upper[i]);
        std::memcpy(slot, &sum, sizeof(sum));
      }
    }
  }
}

HWY_INLINE float Total(Vec sums) { return hn::GetLane(hn::SumOfLanes(kFloats, sums)); }

inline float Dot(const float* a, const float* b, size_t count) {
  Vec sums[4] = {Splat(0), Splat(0), Splat(0), Splat(0)};
  size_t i = 0;
  while (i + (4 * kLanes) <= count) {
    SENNIT_UNROLL for (Vec& sum : sums) {
      sum = hn::MulAdd(Whole::Load(a + i), Whole::Load(b + i), sum);
      i += kLanes;
    }
  }
  for (; i < count; i += kLanes) {
    const Part part = {std::min(kLanes, count - i)};
    sums[0] = hn::MulAdd(part.Load(a + i), part.Load(b + i), sums[0]);
  }
  return Total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

HWY_INLINE void NormaliseBlock(float* block, size_t length, float damping, float most) {
  const Vec scale = Splat(1 / (std::sqrt(Dot(block, block, length)) + damping));
  for (size_t i = 0; i < length; i += kLanes) {
    const Part part = {std::min(kLanes, length - i)};
    part.Store(hn::Min(part.Load(block + i) * scale, Splat(most)), block + i);
  }
}

inline void HogBlock(HogColumns columns, const float* weights, size_t size, float* block) {
  constexpr size_t kMaxDepth = HogColumns{.cells = 4, .bins = 32}.depth();
  const size_t depth = columns.depth();
  const size_t bins = columns.bins;
  float* cell = block;
  for (size_t across = 0; across < columns.cells; ++across, weights += size) {
    float slots[kMaxDepth + kFeatureSlack];
    for (size_t i = 0; i < depth; i += kLanes) {
      Vec sum = Splat(0);
      for (size_t x = 0; x < size; ++x) {
        sum = hn::MulAdd(Splat(weights[x]), Whole::Load(columns.sums + (x * depth) + i), sum);
      }
      Whole::Store(sum, slots + i);
    }
    for (size_t down = 0; down < columns.cells; ++down, cell += bins) {
      const float* slot = slots + (down / 2 * (bins + 2) * 2) + (down % 2);
      for (size_t bin = 0; bin < bins; ++bin) cell[bin] = slot[2 * (bin + 1)];
      cell[0] += slot[2 * (bins + 1)];
      cell[bins - 1] += slot[0];
    }
  }
  const size_t length = cell - block;
  NormaliseBlock(block, length, 0.1F * static_cast<float>(length), 0.2F);
  NormaliseBlock(block, length, 1e-3F, 1);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::feature
HWY_AFTER_NAMESPACE();
