// Written with the compiler's vector types, which give the portable build vectors too.
#pragma once

#include <cstring>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/scaling/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::scaling {

inline constexpr size_t kCell = ScalingMicrokernels::kCell;
inline constexpr size_t kBytes = std::max(kCell, sizeof(Vec));
using Cell [[gnu::vector_size(kCell)]] = uint8_t;
using Words [[gnu::vector_size(kBytes)]] = uint32_t;

HWY_INLINE void TransposeCells(Cell (&cells)[kCell]) {
  // Each round rotates the eight bits of a byte's place by one.
  SENNIT_UNROLL for (int round = 0; round < 4; ++round) {
    Cell zipped[kCell];
    SENNIT_UNROLL for (size_t i = 0; i < kCell / 2; ++i) {
      const Cell a = cells[i];
      const Cell b = cells[i + kCell / 2];
      zipped[2 * i] =
          __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      zipped[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                  29, 14, 30, 15, 31);
    }
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) cells[i] = zipped[i];
  }
}

inline void ToCells(const uint8_t* const* rows, size_t bytes, uint8_t* cells, size_t cell_stride) {
  if (bytes < kCell) {
    for (size_t x = 0; x < bytes; ++x) {
      for (size_t i = 0; i < kCell; ++i) cells[x * cell_stride + i] = rows[i][x];
    }
    return;
  }
  for (size_t next = 0; next < bytes; next += kCell) {
    const size_t x = std::min(next, bytes - kCell);
    Cell block[kCell];
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) std::memcpy(&block[i], rows[i] + x, kCell);
    TransposeCells(block);
    uint8_t* to = cells + x * cell_stride;
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
      std::memcpy(to + i * cell_stride, &block[i], kCell);
    }
  }
}

inline void ToRows(const uint8_t* cells, size_t cell_stride, size_t bytes, uint8_t* rows,
                   size_t row_stride) {
  for (size_t x = 0; x < bytes; x += kCell, cells += kCell * cell_stride) {
    Cell block[kCell];
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
      std::memcpy(&block[i], cells + i * cell_stride, kCell);
    }
    TransposeCells(block);
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
      std::memcpy(rows + i * row_stride + x, &block[i], kCell);
    }
  }
}

// `kTaps` is `count`, or 0 for any. Each of a word's bytes has its own sum, so none changes lane.
template <size_t kTaps>
HWY_INLINE Words BlendVector(const uint8_t* input, size_t stride, const uint32_t* weights,
                             size_t count, uint32_t rounding) {
  Words words;
  if constexpr (kTaps == 1) {
    std::memcpy(&words, input, kBytes);
    return words;
  }
  Words sums[4];
  SENNIT_UNROLL for (Words& sum : sums) sum = Words{} + rounding;
  for (size_t k = 0; k < (kTaps != 0 ? kTaps : count); ++k) {
    std::memcpy(&words, input + k * stride, kBytes);
    SENNIT_UNROLL for (int i = 0; i < 4; ++i) sums[i] += ((words >> (8 * i)) & 255U) * weights[k];
  }
  const Words most = Words{} + 255U;
  Words result = {};
  SENNIT_UNROLL for (int i = 0; i < 4; ++i) {
    Words bytes = sums[i] >> image::Taps::kBits;
    // The rounding of thousands of weights can add up to a level.
    if constexpr (kTaps == 0) bytes = bytes < most ? bytes : most;
    result |= bytes << (8 * i);
  }
  return result;
}

template <size_t kTaps>
void BlendLines(const image::Taps& taps, Range positions, const uint8_t* input, size_t input_stride,
                size_t bytes, uint8_t* output, size_t output_stride) {
  const size_t count = taps.count;
  const uint32_t rounding = taps.rounding;
  const int32_t* first = taps.first.data();
  const uint32_t* weights = taps.weights.data() + positions.begin * count;
  for (size_t i = positions.begin; i < positions.end; ++i, weights += count) {
    const uint8_t* from = input + first[i] * input_stride;
    uint8_t* to = output + i * output_stride;
    size_t x = 0;
    for (; x + kBytes <= bytes; x += kBytes) {
      const Words result = BlendVector<kTaps>(from + x, input_stride, weights, count, rounding);
      std::memcpy(to + x, &result, kBytes);
    }
    if (x == bytes) continue;
    const Words result = BlendVector<kTaps>(from + x, input_stride, weights, count, rounding);
    std::memcpy(to + x, &result, bytes - x);
  }
}

inline void Blend(const image::Taps& taps, Range positions, const uint8_t* input,
                  size_t input_stride, size_t bytes, uint8_t* output, size_t output_stride) {
  auto* blend = BlendLines<0>;
  if (taps.count == 1) blend = BlendLines<1>;
  if (taps.count == 2) blend = BlendLines<2>;
  blend(taps, positions, input, input_stride, bytes, output, output_stride);
}

consteval ScalingMicrokernels MakeTable() { return {ToCells, ToRows, Blend}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::scaling
HWY_AFTER_NAMESPACE();
