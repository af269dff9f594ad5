// The commonest quantised layers on VNNI, with their sums requantised in registers, 64 at a time.
// Other cases go to the microkernels that all instruction sets share.
#pragma once

#include "compute/cpu/simd/integer/depthwise.h"
#include "compute/cpu/simd/integer/gemm.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

// A `BytesEnding` for four vectors of channels.
struct PackingEnding {
  static constexpr size_t kVectors = 4;

  // Vectors past `channels` repeat the last.
  HWY_INLINE PackingEnding(const IntegerEnding& ending, size_t first, size_t channels)
      : high(Splat(static_cast<float>(ending.output.high - ending.output.zero_point))),
        zero_point(_mm512_set1_epi16(static_cast<int16_t>(ending.output.unsigned_zero_point()))),
        low(_mm512_set1_epi8(static_cast<char>(ending.output.low + ending.output.flip()))),
        flip(_mm512_set1_epi8(static_cast<char>(ending.output.flip()))),
        mask(hn::FirstN(kBytes, channels).raw) {
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t channel = first + Offset(v, channels);
      initial[v] = InitialSums(ending, channel);
      scales[v] = ProductScales(ending, channel) / Splat(ending.output.scale);
      bias[v] = Whole::Load(ending.bias + channel);
    }
  }

  static HWY_INLINE size_t Offset(size_t vector, size_t channels) {
    return std::min(vector, (channels - 1) / kLanes) * kLanes;
  }

  // Each quarter of the result holds that quarter of every vector. A NaN or a huge negative number
  // converts to the least integer, which saturates.
  template <size_t kCount>
  HWY_INLINE __m512i Pack(const IntVec (&sums)[kCount]) const {
    __m512i steps[kVectors];
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v) {
      const size_t i = v % kCount;
      const Vec scaled = (hn::ConvertTo(kFloats, sums[i]) + bias[i]) * scales[i];
      steps[v] = _mm512_cvtps_epi32(hn::Min(high, scaled).raw);
    }
    const __m512i bytes =
        _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(steps[0], steps[1]), zero_point),
                            _mm512_adds_epi16(_mm512_packs_epi32(steps[2], steps[3]), zero_point));
    return _mm512_xor_si512(_mm512_max_epu8(bytes, low), flip);
  }

  IntVec initial[kVectors];
  Vec scales[kVectors];
  Vec bias[kVectors];
  Vec high;
  __m512i zero_point;
  __m512i low;
  __m512i flip;
  __mmask64 mask;
};

// Returns how many rows it covered, which are whole tiles.
template <typename Tiles, size_t kVectors>
size_t MultiplyToBytes(const IntegerGemmBlock& block, const IntegerEnding& ending) {
  constexpr size_t kHeight = Tiles::kRows[kVectors - 1];
  const PackingEnding packing(ending, block.first_column, block.columns);
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  TileOperands tile = FirstTile<Tiles>(block);
  const size_t tile_ahead = block.depth / Tiles::kDepthStep * tile.ahead_step;
  const size_t stride = block.c_stride;
  uint8_t* output = static_cast<uint8_t*>(block.c) + block.first_column;
  const size_t tiles = block.rows / kHeight;
  for (size_t i = 0; i < tiles; ++i, tile.a += kHeight * tile.a_stride, tile.ahead += tile_ahead) {
    // Keeps the ending in memory, since the sums need the registers.
    asm volatile("" : : "r"(&packing) : "memory");
    IntVec sums[kHeight][kVectors];
    SENNIT_UNROLL for (size_t s = 0; s < kHeight * kVectors; ++s) {
      sums[s / kVectors][s % kVectors] = packing.initial[s % kVectors];
    }
    Tiles::Accumulate(tile, sums);
    SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r, output += stride) {
      const __m512i bytes = _mm512_permutexvar_epi32(order, packing.Pack(sums[r]));
      _mm512_mask_storeu_epi8(output, packing.mask, bytes);
    }
  }
  return tiles * kHeight;
}

template <typename Tiles>
void VnniGemm(const IntegerGemmBlock& block, const IntegerEnding& ending) {
  if (ending.kind != IntegerEnding::Kind::kBytes || ending.weight_zero_points != nullptr) {
    return Gemm<Tiles>(block, ending);
  }
  static constexpr std::array kByWidth{MultiplyToBytes<Tiles, 1>, MultiplyToBytes<Tiles, 2>,
                                       MultiplyToBytes<Tiles, 3>, MultiplyToBytes<Tiles, 4>};
  const size_t done = kByWidth[(block.columns - 1) / kLanes](block, ending);
  if (done == block.rows) return;
  IntegerGemmBlock rest = block;
  rest.rows -= done;
  rest.a += done * block.a_stride;
  rest.c = static_cast<uint8_t*>(block.c) + (done * block.c_stride);
  Gemm<Tiles>(rest, ending);
}

// Quarter q of vector v trades places with quarter v of vector q.
template <typename V>
HWY_INLINE void TransposeQuarters(V (&vectors)[4]) {
  constexpr size_t kQuarter = sizeof(V) / 4;
  auto* bytes = reinterpret_cast<std::byte*>(vectors);
  SENNIT_UNROLL for (size_t i = 0; i < 16; ++i) {
    std::byte* upper = bytes + (i * kQuarter);
    std::byte* lower = bytes + (((i % 4 * 4) + (i / 4)) * kQuarter);
    if (i % 4 <= i / 4) continue;
    std::byte held[kQuarter];
    std::memcpy(held, upper, kQuarter);
    std::memcpy(upper, lower, kQuarter);
    std::memcpy(lower, held, kQuarter);
  }
}

// Three rows of 64 channels, with each channel's bytes together in a lane: one dot product applies
// a column of a 3x3 kernel. Channels are in the order that `PackingEnding::Pack` undoes.
struct TapColumn {
  static HWY_INLINE TapColumn Load(const uint8_t* top, size_t row_stride) {
    const __m512i first = _mm512_loadu_si512(top);
    const __m512i second = _mm512_loadu_si512(top + row_stride);
    const __m512i third = _mm512_loadu_si512(top + (2 * row_stride));
    const __m512i low = _mm512_unpacklo_epi8(first, second);
    const __m512i high = _mm512_unpackhi_epi8(first, second);
    const __m512i third_low = _mm512_unpacklo_epi8(third, third);
    const __m512i third_high = _mm512_unpackhi_epi8(third, third);
    return {{{_mm512_unpacklo_epi16(low, third_low)},
             {_mm512_unpackhi_epi16(low, third_low)},
             {_mm512_unpacklo_epi16(high, third_high)},
             {_mm512_unpackhi_epi16(high, third_high)}}};
  }

  IntVec lanes[4];
};

// For 64 channels from `first` on. False if a weight less its zero point is not a signed byte.
HWY_INLINE bool LoadKernelColumns(const IntegerDepthwiseStrip& strip, size_t first,
                                  TapColumn (&columns)[3]) {
  const size_t tap_stride = hwy::RoundUpTo(strip.channels, kChannelPadding);
  IntVec unsigned_bits = hn::Zero(kInts);
  for (size_t x = 0; x < 3; ++x) {
    for (size_t v = 0; v < 4; ++v) {
      const int32_t* top = strip.weights + (x * tap_stride) + first +
                           PackingEnding::Offset(v, strip.channels - first);
      IntVec lanes = hn::Zero(kInts);
      SENNIT_UNROLL for (size_t y = 3; y-- > 0;) {
        const IntVec weights = hn::Load(kInts, top + (3 * y * tap_stride));
        unsigned_bits |= weights + hn::Set(kInts, kSignBit);
        lanes = hn::ShiftLeft<8>(lanes) | (weights & hn::Set(kInts, 0xff));
      }
      columns[x].lanes[v] = lanes;
    }
    TransposeQuarters(columns[x].lanes);
  }
  return hn::AllTrue(kInts, hn::ShiftRight<8>(unsigned_bits) == hn::Zero(kInts));
}

// Returns false, with some of the output written, if the weights do not suit it.
template <typename Tiles, size_t kStride>
bool Depthwise3x3(const IntegerDepthwiseStrip strip, const IntegerEnding& ending) {
  for (size_t first = 0; first < strip.channels; first += kByteLanes) {
    TapColumn kernel[3];
    if (!LoadKernelColumns(strip, first, kernel)) return false;
    PackingEnding packing(ending, first, std::min(kByteLanes, strip.channels - first));
    TransposeQuarters(packing.initial);
    TransposeQuarters(packing.scales);
    TransposeQuarters(packing.bias);
    uint8_t* output = static_cast<uint8_t*>(strip.output) + first;
    for (size_t row = 0; row < strip.rows; ++row) {
      const uint8_t* input = strip.input + (row * strip.row_stride) + first;
      const auto next = [&]() HWY_ATTR {
        return TapColumn::Load(std::exchange(input, input + strip.channels), strip.tap_row_stride);
      };
      TapColumn left = next();
      TapColumn middle = kStride == 1 ? next() : left;
      for (size_t pixel = 0; pixel < strip.pixels; ++pixel, output += strip.channels) {
        if (kStride == 2) middle = next();
        const TapColumn right = next();
        IntVec sums[4];
        SENNIT_UNROLL for (size_t v = 0; v < 4; ++v) {
          sums[v] = Tiles::AddProducts(packing.initial[v], left.lanes[v], kernel[0].lanes[v]);
          sums[v] = Tiles::AddProducts(sums[v], middle.lanes[v], kernel[1].lanes[v]);
          sums[v] = Tiles::AddProducts(sums[v], right.lanes[v], kernel[2].lanes[v]);
          left.lanes[v] = kStride == 1 ? middle.lanes[v] : right.lanes[v];
          middle.lanes[v] = right.lanes[v];
        }
        _mm512_mask_storeu_epi8(output, packing.mask, packing.Pack(sums));
      }
    }
  }
  return true;
}

template <typename Tiles>
void VnniDepthwise(const IntegerDepthwiseStrip& strip, const IntegerEnding& ending) {
  if (ending.kind == IntegerEnding::Kind::kBytes && strip.kernel_height == 3 &&
      strip.kernel_width == 3 && strip.tap_column_stride == strip.channels) {
    if (strip.pixel_stride == strip.channels && Depthwise3x3<Tiles, 1>(strip, ending)) return;
    if (strip.pixel_stride == 2 * strip.channels && Depthwise3x3<Tiles, 2>(strip, ending)) return;
  }
  Depthwise<Tiles>(strip, ending);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
