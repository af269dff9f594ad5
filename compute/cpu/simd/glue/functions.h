// Element-wise functions of one operand, beyond the activations.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/simd/elementwise.h"
#include "compute/cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::glue {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// For u in [-1/2, 1], as 2 atanh(u / (2 + u)).
HWY_INLINE Vec LogOfOnePlus(Vec u) {
  const Vec s = u / (Splat(2) + u);
  return s * Polynomial(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
}

HWY_INLINE Vec Logarithm(Vec x) {
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  const auto subnormal = x < Splat(std::numeric_limits<float>::min());
  const auto bits =
      hn::BitCast(integers, hn::Abs(hn::IfThenElse(subnormal, x * Splat(0x1p24F), x)));
  // x = m 2^exponent, with m in [3/4, 3/2).
  const auto exponent = hn::ShiftRight<23>(bits - hn::BitCast(integers, Splat(0.75F)));
  const Vec m = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(exponent));
  const Vec n = hn::ConvertTo(kFloats, exponent) - hn::IfThenElseZero(subnormal, Splat(24));
  Vec y = hn::MulAdd(n, Splat(std::numbers::ln2_v<float>), LogOfOnePlus(m - Splat(1)));
  y = hn::IfThenElse(x < Splat(kInfinity), y, x);
  y = hn::IfThenElse(x == Splat(0), Splat(-kInfinity), y);
  return hn::IfThenElse(x < Splat(0), Splat(std::numeric_limits<float>::quiet_NaN()), y);
}

HWY_INLINE Vec SoftplusOf(Vec x) {
  return hn::IfThenZeroElse(x < Splat(0), x) + LogOfOnePlus(Exp(hn::Neg(hn::Abs(x))));
}

// exp(x) - 1 for x below 0, formed without cancellation.
HWY_INLINE Vec EluOf(Vec x, Vec alpha) {
  const Vec t = Tanh(x * Splat(0.5F));
  return hn::IfThenElse(x < Splat(0), alpha * (t + t) / (Splat(1) - t), x);
}

template <typename Function>
HWY_INLINE void MapRun(const ElementRun& run, Function function) {
  Map(static_cast<const float*>(run.inputs[0]), run.count, static_cast<float*>(run.output),
      function);
}

template <ops::Unary::Function kFunction>
void VectorFunction(const ElementRun& run) {
  using enum ops::Unary::Function;
  const float alpha = run.alpha;
  const float beta = run.beta;
  MapRun(run, [=](Vec x) HWY_ATTR {
    if constexpr (kFunction == kLog) return Logarithm(x);
    if constexpr (kFunction == kSoftplus) return SoftplusOf(x);
    if constexpr (kFunction == kMish) return x * Tanh(SoftplusOf(x));
    if constexpr (kFunction == kSwish) return x * Sigmoid(x * Splat(alpha));
    if constexpr (kFunction == kElu) return EluOf(x, Splat(alpha));
    if constexpr (kFunction == kSelu) return Splat(beta) * EluOf(x, Splat(alpha));
    if constexpr (kFunction == kSoftsign) return x / (Splat(1) + hn::Abs(x));
  });
}

template <ops::Unary::Function kFunction, typename From = float, typename To = From>
void ScalarFunction(const ElementRun& run) {
  using enum ops::Unary::Function;
  const auto* x = static_cast<const From*>(run.inputs[0]);
  auto* y = static_cast<To*>(run.output);
  const size_t count = run.count;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    if constexpr (kFunction == kFloor) y[i] = std::floor(x[i]);
    if constexpr (kFunction == kCeil) y[i] = std::ceil(x[i]);
    if constexpr (kFunction == kRound) y[i] = std::nearbyint(x[i]);
    if constexpr (kFunction == kSin) y[i] = std::sin(x[i]);
    if constexpr (kFunction == kCos) y[i] = std::cos(x[i]);
    if constexpr (kFunction == kIsNan) y[i] = std::isnan(x[i]);
    if constexpr (kFunction == kNot) y[i] = x[i] == 0;
  }
}

inline ElementLoop FindUnary(ops::Unary::Function function, DataType type) {
  using enum ops::Unary::Function;
  if (function == kNot) return ScalarFunction<kNot, uint8_t>;
  if (type != DataType::kFloat32) return nullptr;
  // clang-format off
  switch (function) {
    case kLog: return VectorFunction<kLog>;
    case kSoftplus: return VectorFunction<kSoftplus>;
    case kMish: return VectorFunction<kMish>;
    case kSwish: return VectorFunction<kSwish>;
    case kElu: return VectorFunction<kElu>;
    case kSelu: return VectorFunction<kSelu>;
    case kSoftsign: return VectorFunction<kSoftsign>;
    case kFloor: return ScalarFunction<kFloor>;
    case kCeil: return ScalarFunction<kCeil>;
    case kRound: return ScalarFunction<kRound>;
    case kSin: return ScalarFunction<kSin>;
    case kCos: return ScalarFunction<kCos>;
    case kIsNan: return ScalarFunction<kIsNan, float, uint8_t>;
    default: return nullptr;
  }
  // clang-format on
}

inline void Power(const ElementRun& run) {
  const float exponent = run.alpha;
  if (exponent == 2) return MapRun(run, [](Vec x) HWY_ATTR { return x * x; });
  if (exponent == 3) return MapRun(run, [](Vec x) HWY_ATTR { return x * x * x; });
  if (std::isfinite(exponent) && exponent != std::floor(exponent)) {
    return MapRun(run, [exponent](Vec x) HWY_ATTR {
      const Vec base = hn::IfThenElse(x == Splat(-kInfinity), Splat(kInfinity), x);
      return Exp(Splat(exponent) * Logarithm(base));
    });
  }
  const auto* x = static_cast<const float*>(run.inputs[0]);
  for (size_t i = 0; i < run.count; ++i)
    static_cast<float*>(run.output)[i] = std::pow(x[i], exponent);
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue
HWY_AFTER_NAMESPACE();
