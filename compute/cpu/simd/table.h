// Gathers this folder's microkernels into the table of one instruction set.
#pragma once

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/elementwise.h"
#include "compute/cpu/simd/gemm.h"
#include "compute/cpu/simd/pool.h"
#include "compute/cpu/simd/transpose.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern const WinogradMicrokernels kWinogradMicrokernels;
extern const SequenceMicrokernels kSequenceMicrokernels;
extern const GlueMicrokernels kGlueMicrokernels;
extern const DirectMicrokernels kDirectMicrokernels;
extern const VisionMicrokernels kVisionMicrokernels;

// `Tiles` is described in gemm.h.
template <typename Tiles>
consteval Microkernels MakeMicrokernels(std::string_view name) {
  return {.name = name,
          .lanes = kLanes,
          .gemm_rows = Tiles::kRows.back(),
          .gemm_columns = Tiles::kRows.size() * kLanes,
          .gemm = Gemm<Tiles>,
          .direct = &kDirectMicrokernels,
          .max_pool = MaxPool,
          .sum_pool = Pool<SumReduction>,
          .activate = Activate,
          .unary = Unary,
          .binary = Binary,
          .transpose = Transpose,
          .winograd = &kWinogradMicrokernels,
          .sequence = &kSequenceMicrokernels,
          .glue = &kGlueMicrokernels,
          .vision = &kVisionMicrokernels};
}

}  // namespace sennit::cpu::HWY_NAMESPACE
