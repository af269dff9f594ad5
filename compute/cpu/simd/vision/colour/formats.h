// Conversions between colour formats. Each does whole vectors, and then the pixels that are left
// one by one: all of them, if there are no vectors.
#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/simd/vision/colour/planes.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::colour {

using vision::ColourWeights;

HWY_INLINE uint8_t WeighPixel(ColourWeights weights, int32_t a, int32_t b, int32_t c) {
  const int32_t sum =
      weights.offset + (weights.first * a) + (weights.second * b) + (weights.third * c);
  return HWY_MIN(HWY_MAX(sum >> vision::kColourBits, 0), UINT8_MAX);
}

#if HWY_TARGET != HWY_SCALAR
// A 32-bit lane holds four neighbouring samples. Taking them out and putting them back by shifts
// leaves the shuffle unit to the interleaving.
inline constexpr hn::ScalableTag<int32_t> kSums;
using Sums = hn::Vec<hn::ScalableTag<int32_t>>;

HWY_INLINE Sums SampleOfLanes(Samples samples, int index) {
  return hn::And(hn::ShiftRightSame(hn::BitCast(kSums, samples), 8 * index),
                 hn::Set(kSums, UINT8_MAX));
}

HWY_INLINE Sums Times(Sums x, int32_t weight) { return hn::Mul(x, hn::Set(kSums, weight)); }

HWY_INLINE Sums WeighLanes(ColourWeights weights, const Samples (&rgb)[3], int index) {
  return hn::Set(kSums, weights.offset) + Times(SampleOfLanes(rgb[0], index), weights.first) +
         Times(SampleOfLanes(rgb[1], index), weights.second) +
         Times(SampleOfLanes(rgb[2], index), weights.third);
}

// The results of two sums, saturated, in the halves of each lane.
HWY_INLINE auto SaturatedPair(Sums low, Sums high) {
  constexpr hn::ScalableTag<int16_t> kHalves;
  const auto tops =
      hn::OddEven(hn::BitCast(kHalves, high), hn::BitCast(kHalves, hn::ShiftRight<16>(low)));
  return hn::Min(hn::Max(hn::ShiftRight<vision::kColourBits - 16>(tops), hn::Zero(kHalves)),
                 hn::Set(kHalves, UINT8_MAX));
}

HWY_INLINE Samples PackSums(Sums a, Sums b, Sums c, Sums d) {
  return hn::BitCast(kSamples, hn::Or(SaturatedPair(a, c), hn::ShiftLeft<8>(SaturatedPair(b, d))));
}
#endif

inline void SwapRedAndBlue(const uint8_t* from, size_t count, uint8_t* to) {
  size_t i = 0;
  for (; i + kSampleLanes <= count; i += kSampleLanes) {
    Samples v[3];
    hn::LoadInterleaved3(kSamples, from + (3 * i), v[0], v[1], v[2]);
    hn::StoreInterleaved3(v[2], v[1], v[0], kSamples, to + (3 * i));
  }
  for (; i < count; ++i) {
    for (size_t c = 0; c < 3; ++c) to[(3 * i) + c] = from[(3 * i) + 2 - c];
  }
}

inline void Encode(const uint8_t* pixels, size_t count, ColourMatrix matrix, uint8_t* luma,
                   uint8_t* chroma) {
  const auto [y, u, v] = matrix;
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; i + kSampleLanes <= count; i += kSampleLanes) {
    Samples rgb[3];
    hn::LoadInterleaved3(kSamples, pixels + (3 * i), rgb[0], rgb[1], rgb[2]);
    hn::StoreU(PackSums(WeighLanes(y, rgb, 0), WeighLanes(y, rgb, 1), WeighLanes(y, rgb, 2),
                        WeighLanes(y, rgb, 3)),
               kSamples, luma + i);
    if (chroma == nullptr) continue;
    hn::StoreU(PackSums(WeighLanes(u, rgb, 0), WeighLanes(v, rgb, 0), WeighLanes(u, rgb, 2),
                        WeighLanes(v, rgb, 2)),
               kSamples, chroma + i);
  }
#endif
  for (; i < count; ++i) {
    const uint8_t* pixel = pixels + (3 * i);
    luma[i] = WeighPixel(y, pixel[0], pixel[1], pixel[2]);
    if (chroma == nullptr || i % 2 == 1) continue;
    chroma[i] = WeighPixel(u, pixel[0], pixel[1], pixel[2]);
    chroma[i + 1] = WeighPixel(v, pixel[0], pixel[1], pixel[2]);
  }
}

inline void Decode(const uint8_t* luma, const uint8_t* chroma, size_t count, size_t width,
                   ColourMatrix matrix, uint8_t* pixels) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; i + kSampleLanes <= count; i += kSampleLanes) {
    const Samples uv = hn::LoadU(kSamples, chroma + i);
    // For each channel, and each of a lane's two pairs of pixels.
    Sums tints[3][2];
    SENNIT_UNROLL for (int c = 0; c < 3; ++c) {
      const auto [of_y, of_u, of_v, offset] = matrix[c];
      SENNIT_UNROLL for (int pair = 0; pair < 2; ++pair) {
        tints[c][pair] = hn::Set(kSums, offset - (128 * (of_u + of_v))) +
                         Times(SampleOfLanes(uv, 2 * pair), of_u) +
                         Times(SampleOfLanes(uv, (2 * pair) + 1), of_v);
      }
    }
    SENNIT_UNROLL for (size_t row = 0; row < 2; ++row) {
      const size_t first = (row * width) + i;
      const Samples samples =
          hn::SaturatedSub(hn::LoadU(kSamples, luma + first), hn::Set(kSamples, 16));
      Sums y[4];
      SENNIT_UNROLL for (int k = 0; k < 4; ++k) {
        y[k] = Times(SampleOfLanes(samples, k), matrix[0].first);
      }
      Samples rgb[3];
      SENNIT_UNROLL for (int c = 0; c < 3; ++c) {
        rgb[c] = PackSums(y[0] + tints[c][0], y[1] + tints[c][0], y[2] + tints[c][1],
                          y[3] + tints[c][1]);
      }
      hn::StoreInterleaved3(rgb[0], rgb[1], rgb[2], kSamples, pixels + (3 * first));
    }
  }
#endif
  for (; i < count; ++i) {
    const uint8_t* uv = chroma + (i / 2 * 2);
    for (const size_t pixel : {i, width + i}) {
      for (size_t c = 0; c < 3; ++c) {
        pixels[(3 * pixel) + c] =
            WeighPixel(matrix[c], HWY_MAX(luma[pixel] - 16, 0), uv[0] - 128, uv[1] - 128);
      }
    }
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE::colour
HWY_AFTER_NAMESPACE();
