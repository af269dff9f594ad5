// Winograd's transforms, across channels. Each is a one-dimensional rule, applied down the columns
// and then along the rows.
#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/winograd/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

HWY_INLINE Vec AddScaled(Vec base, float scale, Vec value) {
  return hn::MulAdd(Splat(scale), value, base);
}

HWY_INLINE Vec SubtractScaled(Vec base, float scale, Vec value) {
  return hn::NegMulAdd(Splat(scale), value, base);
}

// Interpolates at 0, 1, -1 and infinity.
struct WinogradF2 {
  static constexpr size_t kTile = 2;
  static constexpr size_t kPatch = 4;

  static HWY_INLINE void Filter(const Vec (&g)[kWinogradKernel], Vec (&u)[kPatch]) {
    const Vec even = (g[0] + g[2]) * Splat(0.5F);
    u[0] = g[0];
    u[1] = AddScaled(even, 0.5F, g[1]);
    u[2] = SubtractScaled(even, 0.5F, g[1]);
    u[3] = g[2];
  }

  static HWY_INLINE void Input(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void Output(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

// Interpolates at 0, 1, -1, 2 and infinity.
struct WinogradF3 {
  static constexpr size_t kTile = 3;
  static constexpr size_t kPatch = 5;

  static HWY_INLINE void Filter(const Vec (&g)[kWinogradKernel], Vec (&u)[kPatch]) {
    const Vec even = g[0] + g[2];
    u[0] = g[0] * Splat(0.5F);
    u[1] = (even + g[1]) * Splat(-0.5F);
    u[2] = (even - g[1]) * Splat(-1.F / 6);
    u[3] = AddScaled(AddScaled(g[0], 2, g[1]), 4, g[2]) * Splat(1.F / 6);
    u[4] = g[2];
  }

  static HWY_INLINE void Input(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    const Vec upper = SubtractScaled(d[3], 2, d[2]);
    const Vec lower = SubtractScaled(d[2], 2, d[1]);
    const Vec odd = d[3] - d[1];
    v[0] = SubtractScaled(odd, 2, d[2] - d[0]);
    v[1] = upper + lower;
    v[2] = upper - lower;
    v[3] = odd;
    v[4] = SubtractScaled(d[4] - d[2], 2, odd);
  }

  static HWY_INLINE void Output(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    const Vec even = m[1] + m[2];
    y[0] = m[0] + even + m[3];
    y[1] = AddScaled(m[1] - m[2], 2, m[3]);
    y[2] = AddScaled(even + m[4], 4, m[3]);
  }
};

// Interpolates at 0, a, -a, b, -b and infinity. A pair on either side of 1 amplifies rounding
// errors less than the usual 1 and 2, and the powers of these two are exact.
struct WinogradF4 {
  static constexpr size_t kTile = 4;
  static constexpr size_t kPatch = 6;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE void Filter(const Vec (&g)[kWinogradKernel], Vec (&u)[kPatch]) {
    const Vec even_a = AddScaled(g[0], kAA, g[2]);
    const Vec even_b = AddScaled(g[0], kBB, g[2]);
    const Vec scale_a = Splat(1 / (2 * kAA * (kAA - kBB)));
    const Vec scale_b = Splat(1 / (2 * kBB * (kBB - kAA)));
    u[0] = g[0] * Splat(1 / (kAA * kBB));
    u[1] = AddScaled(even_a, kA, g[1]) * scale_a;
    u[2] = SubtractScaled(even_a, kA, g[1]) * scale_a;
    u[3] = AddScaled(even_b, kB, g[1]) * scale_b;
    u[4] = SubtractScaled(even_b, kB, g[1]) * scale_b;
    u[5] = g[2];
  }

  static HWY_INLINE void Input(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    const Vec even_a = SubtractScaled(d[4], kBB, d[2]);
    const Vec odd_a = SubtractScaled(d[3], kBB, d[1]);
    const Vec even_b = SubtractScaled(d[4], kAA, d[2]);
    const Vec odd_b = SubtractScaled(d[3], kAA, d[1]);
    v[0] = AddScaled(SubtractScaled(d[4], kAA + kBB, d[2]), kAA * kBB, d[0]);
    v[1] = AddScaled(even_a, kA, odd_a);
    v[2] = SubtractScaled(even_a, kA, odd_a);
    v[3] = AddScaled(even_b, kB, odd_b);
    v[4] = SubtractScaled(even_b, kB, odd_b);
    v[5] = AddScaled(SubtractScaled(d[5], kAA + kBB, d[3]), kAA * kBB, d[1]);
  }

  static HWY_INLINE void Output(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    const Vec even_a = m[1] + m[2];
    const Vec odd_a = m[1] - m[2];
    const Vec even_b = m[3] + m[4];
    const Vec odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = AddScaled(odd_a * Splat(kA), kB, odd_b);
    y[2] = AddScaled(even_a * Splat(kAA), kBB, even_b);
    y[3] = AddScaled(AddScaled(m[5], kAA * kA, odd_a), kBB * kB, odd_b);
  }
};

// Turns the square that `load(row, column)` gives into one for `store(row, column, value)`.
template <size_t kFrom, size_t kTo, auto kRule, typename Load, typename Store>
HWY_INLINE void TransformSquare(Load load, Store store) {
  Vec half[kTo][kFrom];
  SENNIT_UNROLL for (size_t x = 0; x < kFrom; ++x) {
    Vec from[kFrom];
    Vec to[kTo];
    SENNIT_UNROLL for (size_t y = 0; y < kFrom; ++y) from[y] = load(y, x);
    kRule(from, to);
    SENNIT_UNROLL for (size_t y = 0; y < kTo; ++y) half[y][x] = to[y];
  }
  SENNIT_UNROLL for (size_t y = 0; y < kTo; ++y) {
    Vec to[kTo];
    kRule(half[y], to);
    SENNIT_UNROLL for (size_t x = 0; x < kTo; ++x) store(y, x, to[x]);
  }
}

// Stores one vector at each point in turn.
struct PointWriter {
  HWY_INLINE void operator()(size_t /*y*/, size_t /*x*/, Vec value) {
    Whole::Store(value, next);
    next += stride;
  }

  float* next;
  size_t stride;
};

template <size_t kSide>
struct SquareReader {
  HWY_INLINE Vec operator()(size_t y, size_t x) const {
    return Whole::Load(first + (((y * kSide) + x) * stride));
  }

  const float* first;
  size_t stride;
};

template <size_t kSide, typename Lanes>
struct PatchReader {
  HWY_INLINE Vec operator()(size_t y, size_t x) const {
    return lanes.Load(pixels[(y * kSide) + x] + channel);
  }

  const float* const* pixels;
  size_t channel;
  Lanes lanes;
};

template <typename Lanes>
struct TileWriter {
  HWY_INLINE void operator()(size_t y, size_t x, Vec value) const {
    if (y >= tile.rows || x >= tile.columns) return;
    const size_t offset = (y * tile.row_stride) + (x * tile.column_stride) + channel;
    value += bias;
    if (tile.tail.addend != nullptr) value += lanes.Load(tile.tail.addend + offset);
    lanes.Store(Clamp(value, Splat(tile.tail.min), Splat(tile.tail.max)), tile.output + offset);
  }

  const OutputTile& tile;
  size_t channel;
  Lanes lanes;
  Vec bias;
};

template <typename F>
void TransformFilters(const float* taps, size_t filters, float* points, size_t point_stride) {
  for (size_t i = 0; i < filters; i += kLanes) {
    TransformSquare<kWinogradKernel, F::kPatch, F::Filter>(
        SquareReader<kWinogradKernel>{taps + i, filters}, PointWriter{points + i, point_stride});
  }
}

template <typename F, typename Lanes>
HWY_INLINE void TransformPatchVector(const float* const* pixels, size_t channel, Lanes lanes,
                                     float* points, size_t point_stride) {
  TransformSquare<F::kPatch, F::kPatch, F::Input>(
      PatchReader<F::kPatch, Lanes>{pixels, channel, lanes},
      PointWriter{points + channel, point_stride});
}

template <typename F>
void TransformPatch(const float* const* pixels, size_t channels, float* points,
                    size_t point_stride) {
  size_t channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes) {
    TransformPatchVector<F>(pixels, channel, Whole{}, points, point_stride);
  }
  if (channel < channels) {
    TransformPatchVector<F>(pixels, channel, Part{channels - channel}, points, point_stride);
  }
}

template <typename F, typename Lanes>
HWY_INLINE void TransformTileVector(const float* points, size_t point_stride,
                                    const OutputTile& tile, size_t channel, Lanes lanes) {
  const Vec bias = tile.tail.bias != nullptr ? lanes.Load(tile.tail.bias + channel) : Splat(0);
  TransformSquare<F::kPatch, F::kTile, F::Output>(
      SquareReader<F::kPatch>{points + channel, point_stride},
      TileWriter<Lanes>{tile, channel, lanes, bias});
}

template <typename F>
void TransformTile(const float* points, size_t point_stride, const OutputTile& shared_tile) {
  // Stores cannot alias a copy, so its fields stay in registers.
  const OutputTile tile = shared_tile;
  size_t channel = 0;
  for (; channel + kLanes <= tile.channels; channel += kLanes) {
    TransformTileVector<F>(points, point_stride, tile, channel, Whole{});
  }
  if (channel < tile.channels) {
    TransformTileVector<F>(points, point_stride, tile, channel, Part{tile.channels - channel});
  }
}

template <typename F>
inline constexpr WinogradTransforms kTransformsOf{F::kTile, TransformFilters<F>, TransformPatch<F>,
                                                  TransformTile<F>};

inline constexpr WinogradMicrokernels kWinograd{
    {kTransformsOf<WinogradF2>, kTransformsOf<WinogradF3>, kTransformsOf<WinogradF4>}};

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
