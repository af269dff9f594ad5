// The three kinds of `IntegerEnding`, each for one vector of output channels.
#pragma once

#include "compute/cpu/simd/integer/bytes.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::integer {

// What the sums start from, so as to cancel the input's zero point.
HWY_INLINE IntVec InitialSums(const IntegerEnding& ending, size_t channel) {
  return hn::LoadU(kInts, ending.weight_sums + channel) * hn::Set(kInts, -ending.input_zero_point);
}

HWY_INLINE Vec ProductScales(const IntegerEnding& ending, size_t channel) {
  return Splat(ending.input_scale) * Whole::Load(ending.weight_scales + channel);
}

// `Store` fills `count` elements of the output from `index` on.
struct SumsEnding {
  HWY_INLINE SumsEnding(const IntegerEnding& /*ending*/, size_t /*channel*/, void* output,
                        const float* /*residual*/)
      : output(static_cast<int32_t*>(output)) {}

  HWY_INLINE void Store(IntVec sums, size_t index, size_t count) const {
    if (count == kLanes) return hn::StoreU(sums, kInts, output + index);
    int32_t lanes[kLanes];
    hn::StoreU(sums, kInts, lanes);
    std::memcpy(output + index, lanes, HWY_MIN(count, kLanes) * sizeof(int32_t));
  }

  int32_t* output;
};

struct FloatsEnding {
  HWY_INLINE FloatsEnding(const IntegerEnding& ending, size_t channel, void* output,
                          const float* residual)
      : scales(ProductScales(ending, channel)),
        bias(Whole::Load(ending.bias + channel)),
        output(static_cast<float*>(output)),
        residual(residual) {}

  HWY_INLINE void Store(IntVec sums, size_t index, size_t count) const {
    const Part part{count};
    Vec result = hn::MulAdd(hn::ConvertTo(kFloats, sums), scales, bias);
    if (residual != nullptr) result += part.Load(residual + index);
    part.Store(result, output + index);
  }

  Vec scales;
  Vec bias;
  float* output;
  const float* residual;
};

// The bias is added as a float, since one near the limit of INT32 would overflow.
struct BytesEnding {
  HWY_INLINE BytesEnding(const IntegerEnding& ending, size_t channel, void* output,
                         const float* /*residual*/)
      : scales(ProductScales(ending, channel) / Splat(ending.output.scale)),
        bias(Whole::Load(ending.bias + channel)),
        writer(ending.output),
        output(static_cast<uint8_t*>(output)) {}

  HWY_INLINE void Store(IntVec sums, size_t index, size_t count) const {
    writer.Store((hn::ConvertTo(kFloats, sums) + bias) * scales, output + index, count);
  }

  Vec scales;
  Vec bias;
  StepWriter writer;
  uint8_t* output;
};

}  // namespace sennit::cpu::HWY_NAMESPACE::integer
HWY_AFTER_NAMESPACE();
