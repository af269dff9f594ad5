// Gathers this folder's microkernels into the integer table of one instruction set.
#pragma once

#include "compute/cpu/simd/integer/depthwise.h"
#include "compute/cpu/simd/integer/elementwise.h"
#include "compute/cpu/simd/integer/gemm.h"

namespace sennit::cpu::HWY_NAMESPACE::integer {

// `Tiles` is described in gemm.h and depthwise.h.
template <typename Tiles, typename DepthwiseTiles = Tiles>
consteval IntegerMicrokernels MakeTable() {
  return {.lanes = kLanes,
          .tile_rows = Tiles::kRows.back(),
          .panel_columns = Tiles::kRows.size() * kLanes,
          .depth_group = Tiles::kDepthGroup,
          .depth_step = Tiles::kDepthStep,
          .row_form = Tiles::kRowForm,
          .arrange_rows = ArrangeRows<Tiles::kRowForm>,
          .gemm = Gemm<Tiles>,
          .depthwise = Depthwise<DepthwiseTiles>,
          .max_pool = MaxPool,
          .flip_signs = FlipSigns,
          .interleave_three = InterleaveThree,
          .sum = Sum,
          .span = Span,
          .quantise = Quantise,
          .dequantise = Dequantise,
          .add = Add};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
