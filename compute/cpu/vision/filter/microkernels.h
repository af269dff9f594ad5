// Each of these makes one row out of several, element by element. Rows that lie above each other
// give a vertical filter, and one row at several offsets a horizontal one.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit::cpu {

struct RowTerm {
  const void* row;
  float weight;
  // The same, modulo 2^16.
  uint16_t short_weight;
};

// Division rounded half up. A float sum s gives trunc(s * reciprocal + 0.5), and a 16-bit one
// (s + half) * multiplier >> (16 + shift).
struct SumDivisor {
  float reciprocal = 1;
  uint16_t half = 0;
  uint16_t multiplier = 0;
  int shift = 0;
};

struct RowTerms {
  const RowTerm* terms;
  size_t count;
  // Elements in each row.
  size_t length;
  SumDivisor divisor;
};

// `output` overlaps none of the rows.
using CombineRows = void(const RowTerms& rows, void* output);

struct FilterMicrokernels {
  // Sums modulo 2^16, so the shorts may be signed or not.
  CombineRows* sum_bytes_to_shorts;
  CombineRows* sum_shorts;
  CombineRows* average_shorts_to_bytes;

  // Float sums. Integers are rounded half to even and saturated, and a NaN gives 0.
  CombineRows* sum_bytes_to_floats;
  CombineRows* sum_floats_to_bytes;
  CombineRows* sum_floats_to_shorts;
  // For sums that are whole and in range.
  CombineRows* sum_floats_to_ints;
  CombineRows* average_floats_to_bytes;

  // Of bytes, whatever their weights.
  CombineRows* median;
  CombineRows* minimum;
  CombineRows* maximum;

  // Writes `pixels` pixels, from the even ones of `row`.
  void (*keep_even_pixels)(const uint8_t* row, size_t pixels, size_t channels, uint8_t* output);
};

}  // namespace sennit::cpu
