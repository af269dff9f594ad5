// The transposition microkernel.
#pragma once

#include <cstring>

#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

inline void TransposeElements(const float* input, size_t input_stride, size_t rows, size_t columns,
                              float* output, size_t output_stride) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      std::memcpy(output + (column * output_stride) + row, input + (row * input_stride) + column,
                  sizeof(float));
    }
  }
}

HWY_INLINE void TransposeFourByFour(const float* input, size_t input_stride, float* output,
                                    size_t output_stride) {
#if HWY_TARGET == HWY_SCALAR
  TransposeElements(input, input_stride, 4, 4, output, output_stride);
#else
  const hn::Full128<float> four;
  const auto row0 = hn::LoadU(four, input);
  const auto row1 = hn::LoadU(four, input + input_stride);
  const auto row2 = hn::LoadU(four, input + (2 * input_stride));
  const auto row3 = hn::LoadU(four, input + (3 * input_stride));
  const auto even_left = hn::InterleaveLower(four, row0, row2);
  const auto even_right = hn::InterleaveUpper(four, row0, row2);
  const auto odd_left = hn::InterleaveLower(four, row1, row3);
  const auto odd_right = hn::InterleaveUpper(four, row1, row3);
  hn::StoreU(hn::InterleaveLower(four, even_left, odd_left), four, output);
  hn::StoreU(hn::InterleaveUpper(four, even_left, odd_left), four, output + output_stride);
  hn::StoreU(hn::InterleaveLower(four, even_right, odd_right), four, output + (2 * output_stride));
  hn::StoreU(hn::InterleaveUpper(four, even_right, odd_right), four, output + (3 * output_stride));
#endif
}

// Three planes into pixels, as for a colour image.
inline void InterleaveThree(const float* input, size_t stride, size_t columns, float* output) {
  size_t i = 0;
  for (; i + kLanes <= columns; i += kLanes) {
    hn::StoreInterleaved3(Whole::Load(input + i), Whole::Load(input + stride + i),
                          Whole::Load(input + (2 * stride) + i), kFloats, output + (3 * i));
  }
  TransposeElements(input + i, stride, 3, columns - i, output + (3 * i), 3);
}

inline void Transpose(const float* input, size_t input_stride, size_t rows, size_t columns,
                      float* output, size_t output_stride) {
  if (rows == 3 && output_stride == 3) return InterleaveThree(input, input_stride, columns, output);
  const size_t whole_rows = rows / 4 * 4;
  const size_t whole_columns = columns / 4 * 4;
  // Bands of rows that fill a cache line of the output.
  for (size_t band = 0; band < whole_rows; band += kLineFloats) {
    for (size_t column = 0; column < whole_columns; column += 4) {
      for (size_t row = band; row < band + kLineFloats && row < whole_rows; row += 4) {
        TransposeFourByFour(input + (row * input_stride) + column, input_stride,
                            output + (column * output_stride) + row, output_stride);
      }
    }
  }
  if (whole_columns < columns) {
    TransposeElements(input + whole_columns, input_stride, whole_rows, columns - whole_columns,
                      output + (whole_columns * output_stride), output_stride);
  }
  if (whole_rows < rows) {
    TransposeElements(input + (whole_rows * input_stride), input_stride, rows - whole_rows, columns,
                      output + whole_rows, output_stride);
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
