// The GEMM microkernel, apart from its inner loop and tile sizes. Those come from a type with
//   kRows: for each width from one vector up, the most rows that a register tile has; and
//   Accumulate(sums, a, depth, panel): adds `depth` products to a tile and advances the panel.
// A type whose results are not plain floats also has
//   Prefetch<kRows, kVectors>(block, row), called before a tile's sums are begun; and
//   Finish(sums, block, row, last), in place of `FinishTile`.
#pragma once

#include <array>
#include <utility>

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// A position in a panel of B. While the tiles of a block read one panel, they bring the next into
// L2 a little at a time, which hides the latency of weights that come from memory.
struct PanelCursor {
  // How many cache lines a step over a row of this length may fetch.
  static constexpr size_t LinesPerRow(size_t floats) { return floats > 2 * kLineFloats ? 2 : 1; }

  HWY_INLINE void Advance(size_t floats) {
    row += floats;
    __builtin_prefetch(ahead, 0, 2);
    if (LinesPerRow(floats) > 1) __builtin_prefetch(ahead + (kLineFloats * sizeof(float)), 0, 2);
    ahead += ahead_step;
  }

  const float* row;
  const char* ahead;
  size_t ahead_step;
};

// The inner loop for instruction sets that broadcast an element of A as they load it.
template <typename Product>
struct BroadcastLoopOf {
  template <size_t kRows, size_t kVectors>
  static HWY_INLINE void Accumulate(Vec (&sums)[kRows][kVectors], const float* (&a)[kRows],
                                    size_t depth, PanelCursor& panel) {
    for (size_t k = 0; k < depth; ++k) {
      Vec b[kVectors];
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        b[v] = Whole::Load(panel.row + (v * kLanes));
      }
      panel.Advance(kVectors * kLanes);
      SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) {
        const Vec element = Splat(a[r][k]);
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          sums[r][v] = Product::MulAdd(element, b[v], sums[r][v]);
        }
      }
    }
  }
};

struct FloatProduct {
  static HWY_INLINE Vec MulAdd(Vec a, Vec b, Vec sum) { return hn::MulAdd(a, b, sum); }
};
using BroadcastLoop = BroadcastLoopOf<FloatProduct>;

// A row of a tile ends in a vector that may be partial.
template <size_t kVectors>
HWY_INLINE Vec LoadOfRow(const float* row, size_t v, Part last) {
  return v + 1 < kVectors ? Whole::Load(row + (v * kLanes)) : last.Load(row + (v * kLanes));
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void AddAddend(Vec (&sums)[kRows][kVectors], const GemmBlock& block, size_t row,
                          Part last) {
  const size_t stride = block.c_stride;
  if (block.tail.addend != nullptr) {
    const float* addend = block.tail.addend + (row * stride);
    SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) {
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        sums[r][v] += LoadOfRow<kVectors>(addend + (r * stride), v, last);
      }
    }
  }
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void FinishTile(Vec (&sums)[kRows][kVectors], const GemmBlock& block, size_t row,
                           Part last) {
  AddAddend(sums, block, row, last);
  const size_t stride = block.c_stride;
  const Vec min = Splat(block.tail.min);
  const Vec max = Splat(block.tail.max);
  float* c = block.c + (row * stride);
  SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) {
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const Vec result = Clamp(sums[r][v], min, max);
      float* to = c + (r * stride) + (v * kLanes);
      v + 1 < kVectors ? Whole::Store(result, to) : last.Store(result, to);
    }
  }
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void PrefetchTile(const float* tile, size_t stride) {
  SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) {
    SENNIT_UNROLL for (size_t i = 0; i < kVectors * kLanes; i += kLineFloats) {
      __builtin_prefetch(tile + (r * stride) + i);
    }
  }
}

// Computes `count` tiles, from `row` down.
template <typename Tiles, size_t kRows, size_t kVectors>
void MultiplyTiles(const GemmBlock& block, size_t row, size_t count, PanelCursor& cursor) {
  const Part last{block.columns - ((kVectors - 1) * kLanes)};
  constexpr bool kHasOwnTail = requires { &Tiles::template Finish<kRows, kVectors>; };
  PanelCursor panel = cursor;
  for (; count > 0; --count, row += kRows) {
    Vec sums[kRows][kVectors];
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const float* bias = block.tail.bias;
      const Vec start = bias != nullptr ? LoadOfRow<kVectors>(bias, v, last) : Splat(0);
      SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) sums[r][v] = start;
    }
    if (block.tail.addend != nullptr) {
      PrefetchTile<kRows, kVectors>(block.tail.addend + (row * block.c_stride), block.c_stride);
    }
    if constexpr (kHasOwnTail) Tiles::template Prefetch<kRows, kVectors>(block, row);
    panel.row = block.b;
    for (size_t tap = 0; tap < block.taps; ++tap) {
      const float* a[kRows];
      if (block.a_taps != nullptr) {
        const float* const* starts = block.a_taps + (tap * block.rows) + row;
        SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) a[r] = starts[r] + block.a_offset;
      } else {
        SENNIT_UNROLL for (size_t r = 0; r < kRows; ++r) {
          a[r] = block.a + ((row + r) * block.a_stride);
        }
      }
      Tiles::Accumulate(sums, a, block.depth, panel);
    }
    if constexpr (kHasOwnTail) {
      Tiles::Finish(sums, block, row, last);
    } else {
      FinishTile(sums, block, row, last);
    }
  }
  cursor = panel;
}

// Cuts the rows into tiles whose heights differ by one at most, so that no tile is very short.
template <typename Tiles, size_t kVectors, size_t... kShorter>
void MultiplyPanel(const GemmBlock& block, std::index_sequence<kShorter...> /*heights*/) {
  static constexpr std::array kByHeight{&MultiplyTiles<Tiles, kShorter + 1, kVectors>...};
  constexpr size_t kRowBytes = kVectors * kLanes * sizeof(float);
  constexpr size_t kMostStep =
      PanelCursor::LinesPerRow(kVectors * kLanes) * kLineFloats * sizeof(float);
  const size_t tiles = (block.rows + kByHeight.size() - 1) / kByHeight.size();
  const size_t height = block.rows / tiles;
  const size_t taller = block.rows % tiles;

  // Too few tiles cannot cover the next panel; the hardware then streams this one well enough.
  const size_t step = (kRowBytes + tiles - 1) / tiles;
  const char* start = reinterpret_cast<const char*>(block.b);
  PanelCursor cursor{block.b, start, 0};
  if (step <= kMostStep) cursor = {block.b, start + (block.taps * block.depth * kRowBytes), step};

  if (taller > 0) kByHeight[height](block, 0, taller, cursor);
  kByHeight[height - 1](block, taller * (height + 1), tiles - taller, cursor);
}

template <typename Tiles, size_t kVectors = Tiles::kRows.size()>
void Gemm(const GemmBlock& block) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kLanes) return Gemm<Tiles, kVectors - 1>(block);
  }
  MultiplyPanel<Tiles, kVectors>(block, std::make_index_sequence<Tiles::kRows[kVectors - 1]>());
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
