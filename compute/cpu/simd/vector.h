// The vector type of the microkernels in this folder.
//
// They are written once with Highway and compiled once per instruction set: each set's
// microkernels.cc defines HWY_BASELINE_TARGETS and includes them. No compiler flag enables the
// instructions. Only functions between HWY_BEFORE_NAMESPACE and HWY_AFTER_NAMESPACE get them, in a
// namespace of their own, so the linker cannot hand baseline code a copy that needs AVX.
#pragma once

#include <cstddef>

// GCC 12's own AVX-512 header trips these.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include "hwy/highway.h"
#pragma GCC diagnostic pop

// For loops over arrays of vectors, which stay in registers only if every index is a constant.
#define SENNIT_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);
inline constexpr size_t kLineFloats = 64 / sizeof(float);
using Vec = hn::Vec<hn::ScalableTag<float>>;

HWY_INLINE Vec Splat(float value) { return hn::Set(kFloats, value); }

// Memory access to all the lanes of a vector.
struct Whole {
  static HWY_INLINE Vec Load(const float* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE void Store(Vec value, float* to) { hn::StoreU(value, kFloats, to); }
};

// Memory access to the first `count` lanes only. The others load as zero.
struct Part {
  HWY_INLINE Vec Load(const float* from) const {
    if (HWY_TARGET != HWY_AVX3 && count == kLanes) return Whole::Load(from);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#else
    float lanes[kLanes];
    SENNIT_UNROLL for (size_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : 0;
    return Whole::Load(lanes);
#endif
  }

  HWY_INLINE void Store(Vec value, float* to) const {
    if (HWY_TARGET != HWY_AVX3 && count == kLanes) return Whole::Store(value, to);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
#else
    float lanes[kLanes];
    Whole::Store(value, lanes);
    SENNIT_UNROLL for (size_t i = 0; i < kLanes; ++i) {
      if (i < count) to[i] = lanes[i];
    }
#endif
  }

  size_t count;
};

// A NaN stays a NaN, which Highway's Min and Max do not promise.
HWY_INLINE Vec Clamp(Vec x, Vec min, Vec max) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Min(max, hn::Max(min, x));  // These return their second operand if it is a NaN.
#elif HWY_TARGET == HWY_NEON
  return Vec(vminq_f32(vmaxq_f32(x.raw, min.raw), max.raw));
#else
  x = hn::IfThenElse(x < min, min, x);
  return hn::IfThenElse(x > max, max, x);
#endif
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
