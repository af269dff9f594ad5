// The microkernels of the per-pixel operators.
#pragma once

#include <bit>
#include <numbers>

#include "compute/cpu/simd/integer/bytes.h"
#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/pixel/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::pixel {

using integer::kByteLanes;
using integer::kBytes;
using integer::kInts;
using ByteVec = hn::Vec<hn::ScalableTag<uint8_t>>;

inline void Split(const uint8_t* pixels, size_t count, size_t channels, uint8_t* planes,
                  size_t stride) {
  size_t i = 0;
  for (; i + kByteLanes <= count; i += kByteLanes) {
    const uint8_t* from = pixels + (i * channels);
    ByteVec a, b, c, d;
    if (channels == 2) {
      hn::LoadInterleaved2(kBytes, from, a, b);
    } else if (channels == 3) {
      hn::LoadInterleaved3(kBytes, from, a, b, c);
      hn::StoreU(c, kBytes, planes + (2 * stride) + i);
    } else {
      hn::LoadInterleaved4(kBytes, from, a, b, c, d);
      hn::StoreU(c, kBytes, planes + (2 * stride) + i);
      hn::StoreU(d, kBytes, planes + (3 * stride) + i);
    }
    hn::StoreU(a, kBytes, planes + i);
    hn::StoreU(b, kBytes, planes + stride + i);
  }
  for (; i < count; ++i) {
    for (size_t c = 0; c < channels; ++c) planes[(c * stride) + i] = pixels[(i * channels) + c];
  }
}

inline void Merge(const uint8_t* planes, size_t stride, size_t count, size_t channels,
                  uint8_t* pixels) {
  size_t i = 0;
  for (; i + kByteLanes <= count; i += kByteLanes) {
    const auto plane = [&](size_t c)
                           HWY_ATTR { return hn::LoadU(kBytes, planes + (c * stride) + i); };
    uint8_t* to = pixels + (i * channels);
    if (channels == 2) {
      hn::StoreInterleaved2(plane(0), plane(1), kBytes, to);
    } else if (channels == 3) {
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), kBytes, to);
    } else {
      hn::StoreInterleaved4(plane(0), plane(1), plane(2), plane(3), kBytes, to);
    }
  }
  for (; i < count; ++i) {
    for (size_t c = 0; c < channels; ++c) pixels[(i * channels) + c] = planes[(c * stride) + i];
  }
}

template <typename Function>
HWY_INLINE void MapBytes(const uint8_t* a, const uint8_t* b, size_t count, uint8_t* output,
                         const Function function) {
#pragma omp simd
  for (size_t i = 0; i < count; ++i) output[i] = function(a[i], b[i]);
}

HWY_INLINE uint8_t Lesser(uint8_t a, uint8_t b) { return a < b ? a : b; }
HWY_INLINE uint8_t Greater(uint8_t a, uint8_t b) { return a < b ? b : a; }

inline void Combine(const vision::PixelArithmetic& op, const uint8_t* a, const uint8_t* b,
                    size_t count, uint8_t* output) {
  using enum vision::PixelArithmetic::Function;
  const auto map = [&](auto function) HWY_ATTR { MapBytes(a, b, count, output, function); };
  switch (op.function) {
    case kAbsDiff:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return Greater(x, y) - Lesser(x, y); });
    case kAdd:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return x + Lesser(y, ~x); });
    case kSubtract:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return Greater(x, y) - y; });
    case kMultiply:
      return map([scale = op.scale](float x, float y) HWY_ATTR {
        const float product = x * scale * y;
        const float saturated = product < UINT8_MAX ? product : UINT8_MAX;
        return std::bit_cast<uint32_t>(saturated + integer::kRoundingShift);
      });
    case kAnd:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return x & y; });
    case kOr:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return x | y; });
    case kXor:
      return map([](uint8_t x, uint8_t y) HWY_ATTR { return x ^ y; });
    case kNot:
      return map([](uint8_t x, uint8_t /*y*/) HWY_ATTR { return ~x; });
  }
}

inline void Threshold(LevelSplit split, const uint8_t* input, size_t count, uint8_t* output) {
  MapBytes(input, input, count, output, [split](uint8_t level, uint8_t /*same*/) HWY_ATTR {
    const uint8_t above = (level & split.above.keep) | split.above.set;
    const uint8_t other = (level & split.others.keep) | split.others.set;
    return level > split.threshold ? above : other;
  });
}

inline void KeepRange(uint8_t least, uint8_t greatest, const uint8_t* input, size_t count,
                      uint8_t* mask) {
  const uint8_t span = greatest - least;
  MapBytes(input, mask, count, mask, [least, span](uint8_t level, uint8_t kept) HWY_ATTR {
    return static_cast<uint8_t>(level - least) <= span ? kept : uint8_t{0};
  });
}

#if HWY_TARGET != HWY_SCALAR
// A byte shuffle reaches 16 entries. Each higher bit of a level chooses between two halves.
template <size_t kEntries>
HWY_INLINE ByteVec LookUpAmong(const uint8_t* table, ByteVec levels) {
  if constexpr (kEntries == 16) {
    return hn::TableLookupBytes(hn::LoadDup128(kBytes, table), levels & hn::Set(kBytes, 15));
  } else {
    constexpr size_t kHalf = kEntries / 2;
    return hn::IfThenElse(hn::TestBit(levels, hn::Set(kBytes, kHalf)),
                          LookUpAmong<kHalf>(table + kHalf, levels),
                          LookUpAmong<kHalf>(table, levels));
  }
}
#endif

inline void LookUp(const uint8_t* HWY_RESTRICT table, const uint8_t* input, size_t count,
                   uint8_t* output) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; i + kByteLanes <= count; i += kByteLanes) {
    hn::StoreU(LookUpAmong<vision::kByteLevels>(table, hn::LoadU(kBytes, input + i)), kBytes,
               output + i);
  }
#endif
  for (; i < count; ++i) output[i] = table[input[i]];
}

// Of whole numbers, in radians.
HWY_INLINE Vec Angle(Vec x, Vec y) {
  constexpr float kPi = std::numbers::pi_v<float>;
  // A minimax fit of atan(t) / t in t * t, highest power first: off by 2.5e-7 at most up to t = 1.
  constexpr float kSeries[] = {0.00681107891F, -0.0336021374F, 0.0796213592F, -0.132332202F,
                               0.198077848F,   -0.333173648F,  0.999996111F};
  const Vec across = hn::Abs(x);
  const Vec down = hn::Abs(y);
  const Vec t = hn::Min(across, down) / hn::Max(hn::Max(across, down), Splat(1));
  Vec series = Splat(kSeries[0]);
  SENNIT_UNROLL for (size_t i = 1; i < std::size(kSeries); ++i) {
    series = hn::MulAdd(series, t * t, Splat(kSeries[i]));
  }
  Vec angle = series * t;
  angle = hn::IfThenElse(across < down, Splat(kPi / 2) - angle, angle);
  angle = hn::IfThenElse(x < Splat(0), Splat(kPi) - angle, angle);
  return hn::IfThenElse(y < Splat(0), Splat(2 * kPi) - angle, angle);
}

template <typename Function>
HWY_INLINE void MapGradients(const int16_t* x, const int16_t* y, size_t count, float* output,
                             const Function function) {
  const auto load = [](const int16_t* from) HWY_ATTR {
    const hn::Rebind<int16_t, hn::ScalableTag<float>> shorts;
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, hn::LoadU(shorts, from)));
  };
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Whole::Store(function(load(x + i), load(y + i)), output + i);
  }
  for (; i < count; ++i) output[i] = hn::GetLane(function(Splat(x[i]), Splat(y[i])));
}

inline void Polar(vision::Polar::Measure measure, const int16_t* x, const int16_t* y, size_t count,
                  float* output) {
  using enum vision::Polar::Measure;
  const auto map = [&](auto function) HWY_ATTR { MapGradients(x, y, count, output, function); };
  if (measure == kL1) return map([](Vec a, Vec b) HWY_ATTR { return hn::Abs(a) + hn::Abs(b); });
  if (measure == kL2) {
    return map([](Vec a, Vec b) HWY_ATTR { return hn::Sqrt(hn::MulAdd(a, a, b * b)); });
  }
  const float unit = measure == kRadians ? 1 : 180 * std::numbers::inv_pi;
  map([unit](Vec a, Vec b) HWY_ATTR { return Angle(a, b) * Splat(unit); });
}

consteval PixelMicrokernels MakeTable() {
  return {.split = Split,
          .merge = Merge,
          .combine = Combine,
          .threshold = Threshold,
          .look_up = LookUp,
          .keep_range = KeepRange,
          .polar = Polar};
}

}  // namespace sennit::cpu::HWY_NAMESPACE::pixel
HWY_AFTER_NAMESPACE();
