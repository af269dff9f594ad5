// Gathers the microkernels of ../direct into the table of one instruction set.
#pragma once

#include "compute/cpu/simd/depthwise.h"
#include "compute/cpu/simd/planar.h"
#include "compute/cpu/simd/stem.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

inline void AccumulateRows(const float* input, size_t input_stride, size_t rows, size_t columns,
                           float* output, size_t output_stride) {
  // A partial vector that overlapped the next row would stall its load, so there the rest is
  // scalar.
  const size_t whole = columns / kLanes * kLanes;
  for (size_t row = 0; row < rows; ++row) {
    const float* from = input + (row * input_stride);
    float* to = output + (row * output_stride);
    for (size_t i = 0; i < whole; i += kLanes) {
      Whole::Store(Whole::Load(to + i) + Whole::Load(from + i), to + i);
    }
    if (whole == columns || output_stride < whole + kLanes) continue;
    const Part rest{columns - whole};
    rest.Store(rest.Load(to + whole) + rest.Load(from + whole), to + whole);
  }
  if (output_stride >= whole + kLanes) return;
  for (size_t i = whole; i < columns; ++i) {
    for (size_t row = 0; row < rows; ++row) {
      output[(row * output_stride) + i] += input[(row * input_stride) + i];
    }
  }
}

consteval DirectMicrokernels MakeDirectMicrokernels() {
  return {.depthwise = Depthwise,
          .planar = Planar,
          .stem = {Stem<StemRow::kSteps[0]>, Stem<StemRow::kSteps[1]>, Stem<StemRow::kSteps[2]>,
                   Stem<StemRow::kSteps[3]>},
          .accumulate = AccumulateRows};
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
