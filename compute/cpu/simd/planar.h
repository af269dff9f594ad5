// The microkernel for few output channels. A tile is some channels of some vectors of pixels.
#pragma once

#include <array>
#include <utility>

#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/simd/registers.h"
#include "compute/cpu/work.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

inline constexpr size_t kPlanarVectors = kTileSums / DirectMicrokernels::kPlanarChannels;

template <size_t kChannels, size_t kVectors>
void PlanarTile(const PlanarRow& row, size_t channel, size_t pixel) {
  Vec sums[kChannels][kVectors];
  SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
    const Vec bias = Splat(row.bias != nullptr ? row.bias[channel + c] : 0);
    SENNIT_UNROLL for (Vec& sum : sums[c]) sum = bias;
  }
  const float* weights = row.weights + channel;
  for (size_t y = 0; y < row.kernel_rows; ++y) {
    const float* input = row.input + (y * row.input_row_stride) + pixel;
    for (size_t tap = 0; tap < row.taps; ++tap, weights += row.output_channels) {
      const float* from = input + row.offsets[tap];
      Vec values[kVectors];
      SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        values[v] = InRegister(Whole::Load(from + (v * kLanes)));
      }
      SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
        const Vec weight = Splat(weights[c]);
        SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
          sums[c][v] = hn::MulAdd(values[v], weight, sums[c][v]);
        }
      }
    }
  }
  SENNIT_UNROLL for (size_t c = 0; c < kChannels; ++c) {
    float* output = row.output + ((channel + c) * row.vectors * kLanes) + pixel;
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      Whole::Store(sums[c][v], output + (v * kLanes));
    }
  }
}

// Cuts the row into tiles as even as can be.
template <size_t... kShapes>
HWY_INLINE void PlanarTiles(const PlanarRow& row, std::index_sequence<kShapes...> /*shapes*/) {
  static constexpr std::array kByShape{
      &PlanarTile<(kShapes / kPlanarVectors) + 1, (kShapes % kPlanarVectors) + 1>...};
  const size_t across = DivideUp(row.vectors, kPlanarVectors);
  const size_t down = DivideUp(row.output_channels, DirectMicrokernels::kPlanarChannels);
  for (size_t i = 0; i < across; ++i) {
    const Range vectors = Share(row.vectors, i, across);
    for (size_t j = 0; j < down; ++j) {
      const Range channels = Share(row.output_channels, j, down);
      const size_t shape = ((channels.size() - 1) * kPlanarVectors) + vectors.size() - 1;
      kByShape[shape](row, channels.begin, vectors.begin * kLanes);
    }
  }
}

inline void Planar(const PlanarRow& row) {
  PlanarTiles(row,
              std::make_index_sequence<DirectMicrokernels::kPlanarChannels * kPlanarVectors>());
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
