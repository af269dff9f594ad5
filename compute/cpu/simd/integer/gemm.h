// The integer GEMM microkernel. Register tiles leave their sums in a small buffer, so that the
// endings are written and compiled once for all shapes of tile.
//
// An instruction set supplies `Tiles`, with:
//   kRows                        the most rows of a tile of 1, 2, ... vectors
//   kDepthGroup, kDepthStep, kRowForm
//   Multiply<kHeight, kVectors>  which fills `kHeight` rows of `TileOperands::sums`
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "compute/cpu/simd/integer/ending.h"

namespace sennit::cpu::HWY_NAMESPACE::integer {

// Outside Highway's target, so that functions for any other may inline it.
HWY_INLINE void PrefetchToL2(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

// The distance between rows of sums.
inline constexpr size_t kSumsStride = 4 * kLanes;

struct TileOperands {
  const uint8_t* a;
  size_t a_stride;
  const int8_t* b;
  size_t depth;
  // What each row of sums starts from.
  const int32_t* initial;
  int32_t* sums;
  // Each turn of the inner loop prefetches here and moves on, so that the tiles of one panel bring
  // the next into L2. It is no pointer, since it may lie past the weights.
  uintptr_t ahead;
  size_t ahead_step;
};

// Tiles that multiply vectors of B by one depth group of a row of A, repeated in every lane.
template <typename Products>
struct BroadcastTiles : Products {
  static constexpr size_t kDepthStep = Products::kDepthGroup;

  template <size_t kHeight, size_t kVectors>
  static HWY_INLINE void Accumulate(const TileOperands& tile, IntVec (&sums)[kHeight][kVectors]) {
    constexpr size_t kStepOfA = kDepthStep * (Products::kRowForm == RowForm::kWide ? 2 : 1);
    const uint8_t* a = tile.a;
    const int8_t* b = tile.b;
    uintptr_t ahead = tile.ahead;
    size_t steps = tile.depth / kDepthStep;
    do {
      IntVec weights[kVectors];
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v, b += kLanes * kDepthStep) {
        weights[v] = Products::LoadWeights(b);
      }
      PrefetchToL2(ahead);
      ahead += tile.ahead_step;
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        const IntVec group = Products::Broadcast(a + (r * tile.a_stride));
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          sums[r][v] = Products::AddProducts(sums[r][v], group, weights[v]);
        }
      }
      a += kStepOfA;
    } while (--steps > 0);
  }

  template <size_t kHeight, size_t kVectors>
  static void Multiply(const TileOperands& tile) {
    IntVec sums[kHeight][kVectors];
    SENNIT_UNROLL for (size_t i = 0; i < kHeight * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = hn::LoadU(kInts, tile.initial + (i % kVectors * kLanes));
    }
    Accumulate(tile, sums);
    int32_t* output = tile.sums;
    SENNIT_UNROLL for (size_t i = 0; i < kHeight * kVectors; ++i) {
      hn::Store(sums[i / kVectors][i % kVectors], kInts,
                output + (i / kVectors * kSumsStride) + (i % kVectors * kLanes));
    }
  }
};

using TileFunction = void (*)(const TileOperands& tile);
inline constexpr size_t kTallestTile = 8;
using TilesByHeight = std::array<TileFunction, kTallestTile>;

template <typename Tiles, size_t kVectors, size_t... kIndex>
consteval TilesByHeight ListHeights(std::index_sequence<kIndex...> /*heights*/) {
  return {&Tiles::template Multiply<kIndex + 1, kVectors>...};
}

// [vectors - 1][rows - 1].
template <typename Tiles, size_t... kIndex>
consteval auto ListTiles(std::index_sequence<kIndex...> /*widths*/) {
  return std::array{
      ListHeights<Tiles, kIndex + 1>(std::make_index_sequence<Tiles::kRows[kIndex]>())...};
}

inline void CancelWeightZeroPoints(const int32_t* zero_points, size_t columns,
                                   const int32_t* row_sums, size_t rows, int32_t* sums) {
  for (size_t r = 0; r < rows; ++r, sums += kSumsStride) {
    for (size_t c = 0; c < columns; c += kLanes) {
      const IntVec excess = hn::LoadU(kInts, zero_points + c) * hn::Set(kInts, row_sums[r]);
      hn::Store(hn::Load(kInts, sums + c) - excess, kInts, sums + c);
    }
  }
}

template <typename Ending>
void EndRows(const IntegerGemmBlock& block, const IntegerEnding& ending, size_t first_row,
             size_t rows, const int32_t* sums) {
  const size_t stride = block.c_stride;
  ForEachRun<kLanes>(block.columns, [&](size_t column, size_t count) HWY_ATTR {
    const Ending vector(ending, block.first_column + column, block.c, block.residual);
    size_t index = (first_row * stride) + block.first_column + column;
    for (size_t r = 0; r < rows; ++r, index += stride) {
      vector.Store(hn::Load(kInts, sums + (r * kSumsStride) + column), index, count);
    }
  });
}

inline void EndSums(const IntegerGemmBlock& block, const IntegerEnding& ending, size_t first_row,
                    size_t rows, int32_t* sums) {
  if (ending.weight_zero_points != nullptr) {
    CancelWeightZeroPoints(ending.weight_zero_points + block.first_column, block.columns,
                           block.row_sums + first_row, rows, sums);
  }
  switch (ending.kind) {
    case IntegerEnding::Kind::kSums:
      return EndRows<SumsEnding>(block, ending, first_row, rows, sums);
    case IntegerEnding::Kind::kFloats:
      return EndRows<FloatsEnding>(block, ending, first_row, rows, sums);
    case IntegerEnding::Kind::kBytes:
      return EndRows<BytesEnding>(block, ending, first_row, rows, sums);
  }
}

// All but `initial` and `sums`.
template <typename Tiles>
HWY_INLINE TileOperands FirstTile(const IntegerGemmBlock& block) {
  const size_t vectors = hwy::DivCeil(block.columns, kLanes);
  const size_t tiles = hwy::DivCeil(block.rows, Tiles::kRows[vectors - 1]);
  return {.a = block.a,
          .a_stride = block.a_stride,
          .b = block.b,
          .depth = block.depth,
          .ahead = reinterpret_cast<uintptr_t>(block.b) + (block.depth * vectors * kLanes),
          .ahead_step = hwy::DivCeil(vectors * kLanes * Tiles::kDepthStep, tiles)};
}

template <typename Tiles>
void Gemm(const IntegerGemmBlock& block, const IntegerEnding& ending) {
  static constexpr auto kTiles = ListTiles<Tiles>(std::make_index_sequence<Tiles::kRows.size()>());
  constexpr size_t kTilesPerEnding = 2;
  HWY_ALIGN int32_t initial[kSumsStride];
  HWY_ALIGN int32_t sums[kTilesPerEnding * kTallestTile * kSumsStride];
  const size_t vectors = hwy::DivCeil(block.columns, kLanes);
  for (size_t c = 0; c < block.columns; c += kLanes) {
    hn::Store(InitialSums(ending, block.first_column + c), kInts, initial + c);
  }

  const size_t height = Tiles::kRows[vectors - 1];
  TileOperands tile = FirstTile<Tiles>(block);
  tile.initial = initial;
  for (size_t first = 0; first < block.rows; first += kTilesPerEnding * height) {
    const size_t rows = std::min(kTilesPerEnding * height, block.rows - first);
    for (size_t row = 0; row < rows; row += height) {
      tile.a = block.a + ((first + row) * block.a_stride);
      tile.sums = sums + (row * kSumsStride);
      kTiles[vectors - 1][std::min(height, rows - row) - 1](tile);
      tile.ahead += block.depth / Tiles::kDepthStep * tile.ahead_step;
    }
    EndSums(block, ending, first, rows, sums);
  }
}

template <RowForm kForm>
void ArrangeRows(const uint8_t* input, size_t input_stride, size_t rows, size_t depth, uint8_t flip,
                 uint8_t* output, size_t output_stride) {
  constexpr bool kIsWide = kForm == RowForm::kWide;
  constexpr bool kIsPaired = kForm == RowForm::kSignedPairs;
  constexpr hn::ScalableTag<int16_t> kShorts;
  constexpr hn::CappedTag<uint8_t, kIsWide || kIsPaired ? hn::MaxLanes(kShorts) : kByteLanes> kRun;
  const auto flips = hn::Set(kRun, flip);
  for (size_t r = 0; r < rows; ++r, input += input_stride) {
    uint8_t* row = kIsPaired ? output + (r / 2 * 2 * output_stride) + (r % 2 * 8)
                             : output + (r * output_stride);
    ForEachRun<hn::MaxLanes(kRun)>(depth, [&](size_t i, size_t count) HWY_ATTR {
      const auto bytes = hn::Xor(LoadFirst(kRun, input + i, count), flips);
      if constexpr (kIsWide) {
        hn::StoreU(hn::PromoteTo(kShorts, bytes), kShorts, reinterpret_cast<int16_t*>(row) + i);
      } else {
        hn::StoreU(bytes, kRun, row + (kIsPaired ? 2 * i : i));
      }
    });
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
