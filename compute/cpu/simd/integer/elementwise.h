// The integer microkernels that multiply no weights.
#pragma once

#include "compute/cpu/simd/integer/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

inline void MaxPool(const BytePoolWindow& window, uint8_t* output) {
  const auto flip = hn::Set(kBytes, window.flip);
  ForEachRun<kByteLanes>(window.channels, [&](size_t channel, size_t count) HWY_ATTR {
    auto greatest = hn::Zero(kBytes);
    for (size_t y = 0; y < window.rows; ++y) {
      const uint8_t* row = window.input + (y * window.row_stride) + channel;
      for (size_t x = 0; x < window.columns; ++x) {
        const auto bytes = LoadFirst(kBytes, row + (x * window.column_stride), count);
        greatest = hn::Max(greatest, hn::Xor(bytes, flip));
      }
    }
    StoreFirst(hn::Xor(greatest, flip), kBytes, output + channel, count);
  });
}

inline void FlipSigns(const uint8_t* input, size_t total, uint8_t* output) {
  ForEachRun<kByteLanes>(total, [&](size_t i, size_t count) HWY_ATTR {
    const auto bytes = LoadFirst(kBytes, input + i, count);
    StoreFirst(hn::Xor(bytes, hn::Set(kBytes, kSignBit)), kBytes, output + i, count);
  });
}

inline void InterleaveThree(const uint8_t* input, size_t stride, size_t total, uint8_t* output) {
  size_t i = 0;
  for (; i + kByteLanes <= total; i += kByteLanes) {
    hn::StoreInterleaved3(hn::LoadU(kBytes, input + i), hn::LoadU(kBytes, input + stride + i),
                          hn::LoadU(kBytes, input + (2 * stride) + i), kBytes, output + (3 * i));
  }
  for (; i < total; ++i) {
    for (size_t plane = 0; plane < 3; ++plane)
      output[(3 * i) + plane] = input[(plane * stride) + i];
  }
}

inline int32_t Sum(const uint8_t* input, const ByteFormat& format, size_t total) {
  const IntVec flip = hn::Set(kInts, format.flip());
  const IntVec zero_point = hn::Set(kInts, format.unsigned_zero_point());
  IntVec sums = hn::Zero(kInts);
  ForEachRun<kLanes>(total, [&](size_t i, size_t count) HWY_ATTR {
    const IntVec steps = hn::Xor(LoadUnsigned(input + i, count), flip) - zero_point;
    sums += count == kLanes ? steps : hn::IfThenElseZero(hn::FirstN(kInts, count), steps);
  });
  return hn::GetLane(hn::SumOfLanes(kInts, sums));
}

// In this order, Min and Max pass over a NaN on every instruction set.
inline FloatSpan Span(const float* input, size_t total) {
  constexpr size_t kChains = 4;
  Vec least[kChains];
  Vec greatest[kChains];
  SENNIT_UNROLL for (size_t v = 0; v < kChains; ++v) least[v] = greatest[v] = Splat(0);
  size_t done = 0;
  for (; done + (kChains * kLanes) <= total; done += kChains * kLanes) {
    SENNIT_UNROLL for (size_t v = 0; v < kChains; ++v) {
      const Vec x = Whole::Load(input + done + (v * kLanes));
      least[v] = hn::Min(x, least[v]);
      greatest[v] = hn::Max(x, greatest[v]);
    }
  }
  for (; done < total; done += kLanes) {
    const Vec x = Part{HWY_MIN(kLanes, total - done)}.Load(input + done);
    least[0] = hn::Min(x, least[0]);
    greatest[0] = hn::Max(x, greatest[0]);
  }
  SENNIT_UNROLL for (size_t v = 1; v < kChains; ++v) {
    least[0] = hn::Min(least[v], least[0]);
    greatest[0] = hn::Max(greatest[v], greatest[0]);
  }
  return {hn::GetLane(hn::MinOfLanes(kFloats, least[0])),
          hn::GetLane(hn::MaxOfLanes(kFloats, greatest[0]))};
}

// Multiplying by the reciprocal would round some ties the other way.
inline void Quantise(const float* input, size_t total, const ByteFormat& format, uint8_t* output) {
  const StepWriter writer(format);
  const Vec scale = Splat(format.scale);
  ForEachRun<kLanes>(total, [&](size_t i, size_t count) HWY_ATTR {
    writer.Store(Part{count}.Load(input + i) / scale, output + i, count);
  });
}

inline void Dequantise(const uint8_t* input, const ByteFormat& format, size_t total,
                       float* output) {
  const StepReader reader(format);
  const Vec scale = Splat(format.scale);
  ForEachRun<kLanes>(total, [&](size_t i, size_t count) HWY_ATTR {
    Part{count}.Store(reader.Load(input + i, count) * scale, output + i);
  });
}

inline void Add(const uint8_t* a, const ByteFormat& a_format, const uint8_t* b,
                const ByteFormat& b_format, size_t total, const ByteFormat& format,
                uint8_t* output) {
  const StepReader a_reader(a_format);
  const StepReader b_reader(b_format);
  const StepWriter writer(format);
  const Vec a_scale = Splat(a_format.scale / format.scale);
  const Vec b_scale = Splat(b_format.scale / format.scale);
  ForEachRun<kLanes>(total, [&](size_t i, size_t count) HWY_ATTR {
    const Vec b_steps = b_reader.Load(b + i, count) * b_scale;
    writer.Store(hn::MulAdd(a_reader.Load(a + i, count), a_scale, b_steps), output + i, count);
  });
}

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
