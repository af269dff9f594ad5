#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/simd/integer/table.h"

#define SENNIT_DOTPROD __attribute__((target("arch=armv8.2-a+dotprod")))
#define SENNIT_I8MM __attribute__((target("arch=armv8.2-a+i8mm")))

namespace sennit::cpu {

namespace simd = HWY_NAMESPACE::integer;

namespace HWY_NAMESPACE::integer {

template <size_t kHeight, size_t kVectors>
HWY_INLINE void StartSums(const TileOperands& tile, int32x4_t (&sums)[kHeight][kVectors]) {
  SENNIT_UNROLL for (size_t i = 0; i < kHeight * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = vld1q_s32(tile.initial + (i % kVectors * kLanes));
  }
}

template <size_t kHeight, size_t kVectors>
HWY_INLINE void StoreSums(const int32x4_t (&sums)[kHeight][kVectors], int32_t* output) {
  SENNIT_UNROLL for (size_t i = 0; i < kHeight * kVectors; ++i) {
    vst1q_s32(output + (i / kVectors * kSumsStride) + (i % kVectors * kLanes),
              sums[i / kVectors][i % kVectors]);
  }
}

// Widening multiplies of 16-bit lanes. 4x16 leaves room for A in the lower 16 registers, where a
// 16-bit lane operand must be.
struct WideningTiles {
  static constexpr std::array<size_t, 4> kRows{4, 4, 4, 4};
  static constexpr RowForm kRowForm = RowForm::kWide;
  static constexpr size_t kDepthGroup = 1;
  static constexpr size_t kDepthStep = 8;
  static constexpr size_t kTapVectors = 2;

  // Eight weights: two vectors of columns, which with an odd `kVectors` may lie at two depths.
  template <size_t kIndex, size_t kHeight, size_t kVectors>
  static HWY_INLINE void AddEight(int32x4_t (&sums)[kHeight][kVectors],
                                  const int16x8_t (&a)[kHeight], const int8_t* b) {
    constexpr size_t kLow = 2 * kIndex;
    constexpr size_t kHigh = kLow + 1;
    constexpr int kLowLane = kLow / kVectors;
    constexpr int kHighLane = kHigh / kVectors;
    const int16x8_t weights = vmovl_s8(vld1_s8(b + (8 * kIndex)));
    SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
      int32x4_t& low = sums[r][kLow % kVectors];
      low = vmlal_laneq_s16(low, vget_low_s16(weights), a[r], kLowLane);
      int32x4_t& high = sums[r][kHigh % kVectors];
      high = vmlal_high_laneq_s16(high, weights, a[r], kHighLane);
    }
    if constexpr (kIndex + 1 < 4 * kVectors) AddEight<kIndex + 1>(sums, a, b);
  }

  template <size_t kHeight, size_t kVectors>
  static void Multiply(const TileOperands& tile) {
    int32x4_t sums[kHeight][kVectors];
    StartSums(tile, sums);
    const int8_t* b = tile.b;
    uintptr_t ahead = tile.ahead;
    size_t k = 0;
    do {
      int16x8_t a[kHeight];
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        a[r] = vreinterpretq_s16_u8(vld1q_u8(tile.a + (r * tile.a_stride) + (2 * k)));
      }
      PrefetchToL2(ahead);
      ahead += tile.ahead_step;
      AddEight<0>(sums, a, b);
      b += kDepthStep * kVectors * kLanes;
      k += kDepthStep;
    } while (k < tile.depth);
    StoreSums(sums, tile.sums);
  }

  static HWY_INLINE void AddTap(IntVec (&sums)[2], const uint8_t* input,
                                const IntVec (&weights)[2]) {
    const int16x8_t x = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(input)));
    const int16x8_t w =
        vuzp1q_s16(vreinterpretq_s16_s32(weights[0].raw), vreinterpretq_s16_s32(weights[1].raw));
    sums[0].raw = vmlal_s16(sums[0].raw, vget_low_s16(x), vget_low_s16(w));
    sums[1].raw = vmlal_high_s16(sums[1].raw, x, w);
  }
};

// Dot products by lane. 5x16 keeps 20 sums, 5 vectors of A and 4 of B in the 32 registers.
struct DotprodTiles {
  static constexpr std::array<size_t, 4> kRows{5, 5, 5, 5};
  static constexpr RowForm kRowForm = RowForm::kSigned;
  static constexpr size_t kDepthGroup = 4;
  static constexpr size_t kDepthStep = 16;

  template <int kLane, size_t kHeight, size_t kVectors>
  SENNIT_DOTPROD static HWY_INLINE void AddLanes(int32x4_t (&sums)[kHeight][kVectors],
                                                 const int8x16_t (&a)[kHeight], const int8_t* b) {
    SENNIT_UNROLL for (size_t v = 0; v < kVectors; ++v, b += 16) {
      const int8x16_t weights = vld1q_s8(b);
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        sums[r][v] = vdotq_laneq_s32(sums[r][v], weights, a[r], kLane);
      }
    }
    if constexpr (kLane < 3) AddLanes<kLane + 1>(sums, a, b);
  }

  template <size_t kHeight, size_t kVectors>
  SENNIT_DOTPROD static void Multiply(const TileOperands& tile) {
    int32x4_t sums[kHeight][kVectors];
    StartSums(tile, sums);
    const int8_t* b = tile.b;
    uintptr_t ahead = tile.ahead;
    size_t k = 0;
    do {
      int8x16_t a[kHeight];
      SENNIT_UNROLL for (size_t r = 0; r < kHeight; ++r) {
        a[r] = vreinterpretq_s8_u8(vld1q_u8(tile.a + (r * tile.a_stride) + k));
      }
      PrefetchToL2(ahead);
      ahead += tile.ahead_step;
      AddLanes<0>(sums, a, b);
      b += kDepthStep * kVectors * kLanes;
      k += kDepthStep;
    } while (k < tile.depth);
    StoreSums(sums, tile.sums);
  }
};

// Products of 2x8 and 8x2 matrices, so a vector holds two columns of two rows. 6x16 keeps 24.
struct I8mmTiles {
  static constexpr std::array<size_t, 4> kRows{6, 6, 6, 6};
  static constexpr RowForm kRowForm = RowForm::kSignedPairs;
  static constexpr size_t kDepthGroup = 8;
  static constexpr size_t kDepthStep = 8;

  template <size_t kPairs, size_t kColumnPairs>
  SENNIT_I8MM static void MultiplyPairs(const TileOperands& tile) {
    int32x4_t sums[kPairs][kColumnPairs];
    SENNIT_UNROLL for (size_t c = 0; c < kColumnPairs; ++c) {
      const int32x2_t initial = vld1_s32(tile.initial + (2 * c));
      SENNIT_UNROLL for (size_t p = 0; p < kPairs; ++p) sums[p][c] = vcombine_s32(initial, initial);
    }
    const int8_t* b = tile.b;
    uintptr_t ahead = tile.ahead;
    size_t k = 0;
    do {
      int8x16_t a[kPairs];
      SENNIT_UNROLL for (size_t p = 0; p < kPairs; ++p) {
        a[p] = vreinterpretq_s8_u8(vld1q_u8(tile.a + (2 * p * tile.a_stride) + k));
      }
      PrefetchToL2(ahead);
      ahead += tile.ahead_step;
      SENNIT_UNROLL for (size_t c = 0; c < kColumnPairs; ++c, b += 16) {
        const int8x16_t weights = vld1q_s8(b);
        SENNIT_UNROLL for (size_t p = 0; p < kPairs; ++p) {
          sums[p][c] = vmmlaq_s32(sums[p][c], a[p], weights);
        }
      }
      k += 2 * kDepthStep;
    } while (k < 2 * tile.depth);
    int32_t* output = tile.sums;
    SENNIT_UNROLL for (size_t p = 0; p < kPairs; ++p, output += 2 * kSumsStride) {
      SENNIT_UNROLL for (size_t c = 0; c < kColumnPairs; ++c) {
        vst1_s32(output + (2 * c), vget_low_s32(sums[p][c]));
        vst1_s32(output + kSumsStride + (2 * c), vget_high_s32(sums[p][c]));
      }
    }
  }

  // An odd last row is paired with whatever follows it, and that row's sums go unread.
  template <size_t kHeight, size_t kVectors>
  static void Multiply(const TileOperands& tile) {
    MultiplyPairs<(kHeight + 1) / 2, 2 * kVectors>(tile);
  }
};

}  // namespace HWY_NAMESPACE::integer

constinit const IntegerMicrokernels kNeonIntegers = simd::MakeTable<simd::WideningTiles>();
constinit const IntegerMicrokernels kNeonDotprodIntegers =
    simd::MakeTable<simd::DotprodTiles, simd::WideningTiles>();
constinit const IntegerMicrokernels kNeonI8mmIntegers =
    simd::MakeTable<simd::I8mmTiles, simd::WideningTiles>();

}  // namespace sennit::cpu
