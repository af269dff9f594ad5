#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/cpu/work.h"
#include "compute/image/taps.h"

namespace sennit::cpu {

struct ScalingMicrokernels {
  // Rows are transposed this many at a time. A cell is that many bytes, one from each.
  static constexpr size_t kCell = 16;
  // No vector is longer.
  static constexpr size_t kVectorBytes = 64;

  // Makes a cell of each of the first `bytes` columns of `kCell` rows.
  void (*to_cells)(const uint8_t* const* rows, size_t bytes, uint8_t* cells, size_t cell_stride);
  // The reverse, with `bytes` rounded up to a multiple of `kVectorBytes` at most.
  void (*to_rows)(const uint8_t* cells, size_t cell_stride, size_t bytes, uint8_t* rows,
                  size_t row_stride);
  // For each `i` of `positions` in turn, writes `bytes` at `output + i * output_stride` from the
  // lines of `input` that the taps name. Reads may go `kVectorBytes` further.
  void (*blend)(const image::Taps& taps, Range positions, const uint8_t* input, size_t input_stride,
                size_t bytes, uint8_t* output, size_t output_stride);
  // Makes a row of `width` grey pixels from two consecutive rows of twice as many.
  void (*halve)(const uint8_t* rows, size_t width, uint8_t* output);
};

}  // namespace sennit::cpu
