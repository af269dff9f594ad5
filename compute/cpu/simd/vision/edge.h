// Canny's microkernels.
#pragma once

#include <cstdlib>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/edge/microkernels.h"
#include "graph/ops/vision/edge_grade.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::edge {

HWY_INLINE int32_t DirectionOf(int32_t dx, int32_t dy) {
  const int32_t rise = std::abs(dy) * vision::kTangentUnit;
  const int32_t shallow = std::abs(dx) * vision::kTangent;
  const int32_t steep = shallow + (std::abs(dx) * 2 * vision::kTangentUnit);
  int32_t direction = (dx ^ dy) < 0 ? kDownLeft : kDownRight;
  direction = rise > steep ? int32_t{kDown} : direction;
  return rise < shallow ? int32_t{kAcross} : direction;
}

template <size_t kChannels, bool kSquared>
void MeasureSlopesOf(const GradientRow& gradients, int32_t* slopes) {
  const int16_t* along_x = gradients.along_x;
  const int16_t* along_y = gradients.along_y;
  const size_t width = gradients.width;
#pragma omp simd
  for (size_t x = 0; x < width; ++x) {
    int32_t best = -1;
    int32_t best_dx = 0;
    int32_t best_dy = 0;
    SENNIT_UNROLL for (size_t channel = 0; channel < kChannels; ++channel) {
      const int32_t dx = along_x[(x * kChannels) + channel];
      const int32_t dy = along_y[(x * kChannels) + channel];
      const int32_t strength = kSquared ? (dx * dx) + (dy * dy) : std::abs(dx) + std::abs(dy);
      const bool stronger = channel == 0 || strength > best;
      best_dx = stronger ? dx : best_dx;
      best_dy = stronger ? dy : best_dy;
      best = stronger ? strength : best;
    }
    slopes[x] = (best * kSlopeDirections) + DirectionOf(best_dx, best_dy);
  }
}

template <bool kSquared>
void MeasureSlopesBy(const GradientRow& gradients, int32_t* slopes) {
  if (gradients.channels == 1) return MeasureSlopesOf<1, kSquared>(gradients, slopes);
  if (gradients.channels == 2) return MeasureSlopesOf<2, kSquared>(gradients, slopes);
  if (gradients.channels == 3) return MeasureSlopesOf<3, kSquared>(gradients, slopes);
  MeasureSlopesOf<4, kSquared>(gradients, slopes);
}

inline void MeasureSlopes(const GradientRow& gradients, int32_t* slopes) {
  if (gradients.squared) return MeasureSlopesBy<true>(gradients, slopes);
  MeasureSlopesBy<false>(gradients, slopes);
}

template <typename D>
HWY_INLINE hn::Vec<D> Strength(D d, const int32_t* slopes) {
  static_assert(kSlopeDirections == 1 << 2);
  return hn::ShiftRight<2>(hn::LoadU(d, slopes));
}

// Returns the first pixel that it left.
template <typename D>
HWY_INLINE size_t GradeFrom(D d, size_t x, SlopeRows slopes, uint8_t* grades) {
  const hn::Rebind<uint8_t, D> bytes;
  const auto one = hn::Set(d, 1);
  for (; x + hn::Lanes(d) <= slopes.width; x += hn::Lanes(d)) {
    const int32_t* above = slopes.above + x;
    const int32_t* here = slopes.row + x;
    const int32_t* below = slopes.below + x;
    const auto direction = hn::And(hn::LoadU(d, here), hn::Set(d, kSlopeDirections - 1));
    // What a peak exceeds. It may equal its right or lower neighbour.
    auto bar = hn::Max(Strength(d, here - 1), hn::Sub(Strength(d, here + 1), one));
    bar = hn::IfThenElse(hn::Eq(direction, hn::Set(d, kDown)),
                         hn::Max(Strength(d, above), hn::Sub(Strength(d, below), one)), bar);
    bar = hn::IfThenElse(hn::Eq(direction, hn::Set(d, kDownRight)),
                         hn::Max(Strength(d, above - 1), Strength(d, below + 1)), bar);
    bar = hn::IfThenElse(hn::Eq(direction, hn::Set(d, kDownLeft)),
                         hn::Max(Strength(d, above + 1), Strength(d, below - 1)), bar);
    const auto strength = Strength(d, here);
    const auto grade =
        hn::IfThenElse(hn::Gt(strength, hn::Set(d, slopes.high)), hn::Set(d, vision::kStrongEdge),
                       hn::Set(d, vision::kWeakEdge));
    const auto edge = hn::Gt(strength, hn::Max(bar, hn::Set(d, slopes.low)));
    hn::StoreU(hn::DemoteTo(bytes, hn::IfThenElseZero(edge, grade)), bytes, grades + x);
  }
  return x;
}

inline void GradeSlopes(const SlopeRows& slopes, uint8_t* grades) {
  const size_t rest = GradeFrom(hn::ScalableTag<int32_t>(), 0, slopes, grades);
  GradeFrom(hn::CappedTag<int32_t, 1>(), rest, slopes, grades);
}

inline void DrawEdges(const uint8_t* grades, size_t count, uint8_t* edges) {
#pragma omp simd
  for (size_t x = 0; x < count; ++x) edges[x] = grades[x] >= vision::kStrongEdge ? UINT8_MAX : 0;
}

}  // namespace sennit::cpu::HWY_NAMESPACE::edge
HWY_AFTER_NAMESPACE();

namespace sennit::cpu::HWY_NAMESPACE::edge {

consteval EdgeMicrokernels MakeTable() {
  return {.measure_slopes = MeasureSlopes, .grade_slopes = GradeSlopes, .draw_edges = DrawEdges};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::edge
