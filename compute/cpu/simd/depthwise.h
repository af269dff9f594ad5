// The depthwise microkernel. It takes one vector of channels at a time along a row of pixels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "compute/cpu/direct/microkernels.h"
#include "compute/cpu/simd/registers.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

template <typename Lanes>
HWY_INLINE Vec LoadBias(const DepthwiseRow& row, size_t channel, Lanes lanes) {
  return row.tail.bias != nullptr ? lanes.Load(row.tail.bias + channel) : Splat(0);
}

// Keeps a copy of the row's fields, so that stores do not force them to be read again.
struct DepthwiseOutput {
  HWY_INLINE explicit DepthwiseOutput(const DepthwiseRow& row)
      : min(Splat(row.tail.min)),
        max(Splat(row.tail.max)),
        addend(row.tail.addend),
        output(row.output) {}

  template <typename Lanes>
  HWY_INLINE void Store(Vec sum, size_t offset, Lanes lanes) const {
    if (HWY_UNLIKELY(addend != nullptr)) sum += lanes.Load(addend + offset);
    lanes.Store(Clamp(sum, min, max), output + offset);
  }

  Vec min;
  Vec max;
  const float* addend;
  float* output;
};

// Any window, a block of pixels at a time.
struct AnyWindow {
  // Enough independent sums to fill two FMA pipes, and few enough for sixteen registers.
  static constexpr int64_t kPixels = 8;

  template <typename Lanes>
  static HWY_INLINE void Convolve(const DepthwiseRow& row, size_t channel, Lanes lanes) {
    const ops::WindowAxis x = row.x;
    const DepthwiseOutput output(row);
    for (int64_t pixel = 0; pixel < x.output; pixel += kPixels) {
      Vec sums[kPixels];
      SENNIT_UNROLL for (Vec& sum : sums) sum = LoadBias(row, channel, lanes);
      const float* weights = row.weights + channel;
      for (size_t y = 0; y < row.kernel_rows; ++y) {
        const float* input = row.inputs[y] + channel;
        for (int64_t tap = 0; tap < x.kernel; ++tap, weights += row.weight_stride) {
          const Vec weight = lanes.Load(weights);
          SENNIT_UNROLL for (int64_t p = 0; p < kPixels; ++p) {
            const int64_t column = x.Position(pixel + p, tap);
            if (column < 0 || column >= x.input) continue;
            sums[p] = hn::MulAdd(lanes.Load(input + (column * row.input_stride)), weight, sums[p]);
          }
        }
      }
      SENNIT_UNROLL for (int64_t p = 0; p < kPixels; ++p) {
        if (pixel + p >= x.output) break;
        output.Store(sums[p], ((pixel + p) * row.output_stride) + channel, lanes);
      }
    }
  }
};

// Keeps the weights in registers and loads each input once, adding it to all the sums whose windows
// cover it. Under a dilation of d, every d-th output belongs to an undilated row of its own.
template <size_t kHeight, size_t kWidth, size_t kStride>
struct SlidingWindow {
  static constexpr size_t kOpenSums = (kWidth + kStride - 1) / kStride;

  template <typename Lanes>
  static HWY_INLINE void Convolve(const DepthwiseRow& row, size_t channel, Lanes lanes) {
    Vec weights[kHeight][kWidth];
    const float* inputs[kHeight];
    const float* weight = row.weights + channel;
    SENNIT_UNROLL for (size_t y = 0; y < kHeight; ++y) {
      inputs[y] = row.inputs[y] + channel;
      SENNIT_UNROLL for (size_t tap = 0; tap < kWidth; ++tap, weight += row.weight_stride) {
        weights[y][tap] = lanes.Load(weight);
      }
    }
    const Vec bias = LoadBias(row, channel, lanes);
    const DepthwiseOutput output(row);
    const size_t input_step = row.x.dilation * row.input_stride;
    const size_t input_end = row.x.input * row.input_stride;
    const size_t output_step = row.x.dilation * row.output_stride;
    const auto output_end = static_cast<ptrdiff_t>(row.x.output * row.output_stride);

    for (int64_t phase = 0; phase < std::min(row.x.dilation, row.x.output); ++phase) {
      // The newest first. The oldest is complete at the end of each step.
      Vec sums[kOpenSums];
      SENNIT_UNROLL for (Vec& sum : sums) sum = bias;
      // Wraps around on the left padding, so that one comparison finds both ends.
      size_t from = row.x.Position(phase, 0) * row.input_stride;
      auto to = static_cast<ptrdiff_t>((phase * row.output_stride) + channel -
                                       ((kOpenSums - 1) * output_step));
      for (; to < output_end; to += static_cast<ptrdiff_t>(output_step)) {
        SENNIT_UNROLL for (size_t column = 0; column < kStride; ++column, from += input_step) {
          if (HWY_UNLIKELY(from >= input_end)) continue;
          SENNIT_UNROLL for (size_t y = 0; y < kHeight; ++y) {
            const Vec value = InRegister(lanes.Load(inputs[y] + from));
            SENNIT_UNROLL for (size_t tap = column; tap < kWidth; tap += kStride) {
              sums[tap / kStride] = hn::MulAdd(value, weights[y][tap], sums[tap / kStride]);
            }
          }
        }
        if (HWY_LIKELY(to >= 0)) output.Store(sums[kOpenSums - 1], to, lanes);
        SENNIT_UNROLL for (size_t i = kOpenSums - 1; i > 0; --i) sums[i] = sums[i - 1];
        sums[0] = bias;
      }
    }
  }
};

template <typename Window>
void DepthwiseWith(const DepthwiseRow& row) {
  const size_t whole = row.channels / kLanes * kLanes;
  for (size_t channel = 0; channel < whole; channel += kLanes) {
    Window::Convolve(row, channel, Whole{});
  }
  if (whole < row.channels) Window::Convolve(row, whole, Part{row.channels - whole});
}

// Declines unless the row has this width and stride, and is no taller than it is wide.
template <size_t kWidth, size_t kStride, size_t... kShorter>
HWY_INLINE bool TrySliding(const DepthwiseRow& row, std::index_sequence<kShorter...> /*heights*/) {
  static constexpr std::array kByHeight{
      &DepthwiseWith<SlidingWindow<kShorter + 1, kWidth, kStride>>...};
  if (row.x.kernel != kWidth || row.x.stride != kStride) return false;
  if (row.kernel_rows == 0 || row.kernel_rows > kByHeight.size()) return false;
  kByHeight[row.kernel_rows - 1](row);
  return true;
}

template <size_t kWidth>
HWY_INLINE bool TrySliding(const DepthwiseRow& row) {
  constexpr std::make_index_sequence<kWidth> kHeights;
  return TrySliding<kWidth, 1>(row, kHeights) || TrySliding<kWidth, 2>(row, kHeights);
}

inline void Depthwise(const DepthwiseRow& row) {
  if (!TrySliding<3>(row) && !TrySliding<5>(row)) DepthwiseWith<AnyWindow>(row);
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
