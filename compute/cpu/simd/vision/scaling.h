#pragma once

#include <cstring>
#include <type_traits>

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/scaling/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::scaling {

inline constexpr size_t kCell = ScalingMicrokernels::kCell;
inline constexpr size_t kBytes = std::max(kCell, sizeof(Vec));

#if HWY_TARGET != HWY_SCALAR
inline constexpr hn::ScalableTag<uint8_t> kCells;
using Cells = hn::Vec<hn::ScalableTag<uint8_t>>;

// Transposes each square that the same cell of all the vectors makes.
HWY_INLINE void TransposeCells(Cells (&cells)[kCell]) {
  // Each round rotates the eight bits of a byte's place by one.
  SENNIT_UNROLL for (int round = 0; round < 4; ++round) {
    Cells zipped[kCell];
    SENNIT_UNROLL for (size_t i = 0; i < kCell / 2; ++i) {
      zipped[2 * i] = hn::InterleaveLower(kCells, cells[i], cells[i + kCell / 2]);
      zipped[2 * i + 1] = hn::InterleaveUpper(kCells, cells[i], cells[i + kCell / 2]);
    }
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) cells[i] = zipped[i];
  }
}

// These two find a vector's cells `step` bytes apart.
template <typename D>
HWY_INLINE hn::Vec<D> GatherCells(D tag, const uint8_t* from, size_t step) {
  constexpr size_t kHalf = hn::MaxLanes(D()) / kCell / 2;
  if constexpr (kHalf == 0) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, GatherCells(half, from + kHalf * step, step),
                       GatherCells(half, from, step));
  }
}

template <typename D>
HWY_INLINE void ScatterCells(hn::Vec<D> cells, D tag, uint8_t* to, size_t step) {
  constexpr size_t kHalf = hn::MaxLanes(D()) / kCell / 2;
  if constexpr (kHalf == 0) {
    hn::StoreU(cells, tag, to);
  } else {
    const hn::Half<D> half;
    ScatterCells(hn::LowerHalf(half, cells), half, to, step);
    ScatterCells(hn::UpperHalf(half, cells), half, to + kHalf * step, step);
  }
}
#endif

inline void ToCells(const uint8_t* const* rows, size_t bytes, uint8_t* cells, size_t cell_stride) {
#if HWY_TARGET != HWY_SCALAR
  if (bytes >= kBytes) {
    for (size_t next = 0; next < bytes; next += kBytes) {
      const size_t x = std::min(next, bytes - kBytes);
      Cells block[kCell];
      SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) block[i] = hn::LoadU(kCells, rows[i] + x);
      TransposeCells(block);
      SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
        ScatterCells(block[i], kCells, cells + (x + i) * cell_stride, kCell * cell_stride);
      }
    }
    return;
  }
#endif
  for (size_t x = 0; x < bytes; ++x) {
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) cells[x * cell_stride + i] = rows[i][x];
  }
}

inline void ToRows(const uint8_t* cells, size_t cell_stride, size_t bytes, uint8_t* rows,
                   size_t row_stride) {
#if HWY_TARGET != HWY_SCALAR
  for (size_t x = 0; x < bytes; x += kBytes) {
    Cells block[kCell];
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
      block[i] = GatherCells(kCells, cells + (x + i) * cell_stride, kCell * cell_stride);
    }
    TransposeCells(block);
    SENNIT_UNROLL for (size_t i = 0; i < kCell; ++i) {
      hn::StoreU(block[i], kCells, rows + i * row_stride + x);
    }
  }
#else
  for (size_t i = 0; i < kCell; ++i) {
    for (size_t x = 0; x < bytes; ++x) rows[i * row_stride + x] = cells[x * cell_stride + i];
  }
#endif
}

// The compiler's vector types give the portable build vectors too.
using Shorts [[gnu::vector_size(kBytes)]] = uint16_t;
using Words [[gnu::vector_size(kBytes)]] = uint32_t;

// Each byte of a lane has its own sum, so none changes lane. `Shorts` need coarse taps. `kTaps` is
// `count`, or 0 for any.
template <typename Lanes, size_t kTaps>
HWY_INLINE Lanes BlendVector(const uint8_t* input, size_t stride, const uint32_t* weights,
                             size_t count, uint32_t rounding) {
  Lanes lanes;
  if constexpr (kTaps == 1) {
    std::memcpy(&lanes, input, kBytes);
    return lanes;
  }
  using Lane = std::remove_cvref_t<decltype(lanes[0])>;
  constexpr int kSums = sizeof(Lane);
  constexpr int kBits = kSums == 2 ? image::Taps::kCoarseBits : image::Taps::kBits;
  constexpr int kDropped = image::Taps::kBits - kBits;
  Lanes sums[kSums];
  SENNIT_UNROLL for (Lanes& sum : sums) sum = Lanes{} + static_cast<Lane>(rounding >> kDropped);
#pragma GCC unroll 2
  for (size_t k = 0; k < (kTaps != 0 ? kTaps : count); ++k) {
    std::memcpy(&lanes, input + k * stride, kBytes);
    const auto weight = static_cast<Lane>(weights[k] >> kDropped);
    SENNIT_UNROLL for (int i = 0; i < kSums; ++i) sums[i] += ((lanes >> (8 * i)) & 255) * weight;
  }
  const Lanes most = Lanes{} + 255;
  Lanes result = {};
  SENNIT_UNROLL for (int i = 0; i < kSums; ++i) {
    Lanes bytes = sums[i] >> kBits;
    // The rounding of thousands of weights can add up to a level.
    if constexpr (kTaps == 0) bytes = bytes < most ? bytes : most;
    result |= bytes << (8 * i);
  }
  return result;
}

template <typename Lanes, size_t kTaps>
void BlendLines(const image::Taps& taps, Range positions, const uint8_t* input, size_t input_stride,
                size_t bytes, uint8_t* output, size_t output_stride) {
  const size_t count = taps.count;
  const uint32_t rounding = taps.rounding;
  const int32_t* first = taps.first.data();
  const uint32_t* weights = taps.weights.data();
  const size_t whole = bytes / kBytes * kBytes;
  for (size_t i = positions.begin; i < positions.end; ++i) {
    const uint8_t* from = input + first[i] * input_stride;
    for (size_t x = 0; x < whole; x += kBytes) {
      const auto result =
          BlendVector<Lanes, kTaps>(from + x, input_stride, weights + i * count, count, rounding);
      std::memcpy(output + i * output_stride + x, &result, kBytes);
    }
  }
  if (whole == bytes) return;
  for (size_t i = positions.begin; i < positions.end; ++i) {
    const auto result =
        BlendVector<Lanes, kTaps>(input + first[i] * input_stride + whole, input_stride,
                                  weights + i * count, count, rounding);
    std::memcpy(output + i * output_stride + whole, &result, bytes - whole);
  }
}

inline void Blend(const image::Taps& taps, Range positions, const uint8_t* input,
                  size_t input_stride, size_t bytes, uint8_t* output, size_t output_stride) {
  auto* blend = BlendLines<Words, 0>;
  if (taps.count == 1) blend = BlendLines<Words, 1>;
  if (taps.count == 2) blend = taps.coarse ? BlendLines<Shorts, 2> : BlendLines<Words, 2>;
  blend(taps, positions, input, input_stride, bytes, output, output_stride);
}

inline void Halve(const uint8_t* rows, size_t width, uint8_t* output) {
  const uint8_t* lower = rows + 2 * width;
#pragma omp simd simdlen(kBytes)
  for (size_t x = 0; x < width; ++x) {
    const auto above = static_cast<uint8_t>((rows[2 * x] + rows[2 * x + 1]) >> 1);
    const auto below = static_cast<uint8_t>((lower[2 * x] + lower[2 * x + 1]) >> 1);
    output[x] = static_cast<uint8_t>((above + below + 1) >> 1);
  }
}

consteval ScalingMicrokernels MakeTable() { return {ToCells, ToRows, Blend, Halve}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::scaling
HWY_AFTER_NAMESPACE();
