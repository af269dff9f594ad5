// What a depthwise convolution does alone and inside a block.
#pragma once

#include <array>

#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/kernels/image_window.h"
#include "compute/cpu/packed_operand.h"

namespace sennit::cpu {

// Taller kernels are left to the general convolution.
inline constexpr int64_t kMaxDepthwiseRows = 64;

// [tap][channel].
inline Packing DepthwisePacking(const Microkernels& isa, size_t channels, size_t taps) {
  return {.format = absl::StrFormat("transposed %dx%d", channels, taps),
          .floats = channels * taps,
          .pack = [=, &isa](const float* source, size_t /*part*/, float* packed) {
            isa.transpose(source, taps, channels, taps, packed, channels);
          }};
}

// Computes `rows` of one image. `first` describes the first of them but for its inputs, with the
// weights of the whole kernel. `input_row(i)` is the address of the image's row i.
template <typename InputRow>
void ConvolveDepthwise(const Microkernels& isa, const ops::WindowAxis& y, Range rows,
                       const DepthwiseRow& first, InputRow input_row) {
  std::array<const float*, kMaxDepthwiseRows> inputs;  // NOLINT(*-member-init): filled per row.
  DepthwiseRow row = first;
  row.inputs = inputs.data();
  const size_t length = row.x.output * row.output_stride;
  for (auto output = static_cast<int64_t>(rows.begin); std::cmp_less(output, rows.end); ++output) {
    const Range taps = TapsInside(y, output);
    for (size_t tap = taps.begin; tap < taps.end; ++tap) {
      inputs[tap - taps.begin] = input_row(y.Position(output, static_cast<int64_t>(tap)));
    }
    row.kernel_rows = taps.size();
    row.weights = first.weights + (taps.begin * row.x.kernel * row.weight_stride);
    isa.direct->depthwise(row);
    row.output += length;
    if (row.tail.addend != nullptr) row.tail.addend += length;
  }
}

}  // namespace sennit::cpu
