#pragma once

#include "compute/cpu/simd/vision/feature/corners.h"
#include "compute/cpu/simd/vision/feature/flow.h"
#include "compute/cpu/simd/vision/feature/hog.h"

namespace sennit::cpu::HWY_NAMESPACE::feature {

consteval FeatureMicrokernels MakeTable() {
  return {.fast_scores = FastScores,
          .add_moments = AddMoments,
          .harris_scores = HarrisScores,
          .largest = Largest,
          .byte_peaks = BytePeaks,
          .float_peaks = FloatPeaks,
          .blend_rows = BlendRows,
          .hog_planes = HogPlanes,
          .add_votes = AddVotes,
          .hog_block = HogBlock,
          .dot = Dot,
          .widen_patch = WidenPatch,
          .scharr = Scharr,
          .place_window = PlaceWindow,
          .mismatch = Mismatch};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::feature
