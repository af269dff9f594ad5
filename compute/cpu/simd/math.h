// Transcendental functions, accurate to about 1e-6 of their value. Unlike Highway's, they accept
// every float: infinities give the limit and a NaN stays a NaN.
#pragma once

#include <array>
#include <numbers>

#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

// c0 + c1 x + c2 x^2 + ...
template <typename... Higher>
HWY_INLINE Vec Polynomial(Vec x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(static_cast<float>(c0));
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(static_cast<float>(c0)));
  }
}

// exp(x) = (1 + fraction) * scale * more_scale. The power of two is split in halves so that each is
// a normal float even when the result overflows or is subnormal.
struct ExpParts {
  Vec fraction;
  Vec scale;
  Vec more_scale;
};

// x - n ln 2, with ln 2 in two parts, the first so short that its product with n is exact.
HWY_INLINE Vec SubtractLn2Times(Vec n, Vec x) {
  constexpr float kLn2High = 0x1.62ep-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  return hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x));
}

HWY_INLINE ExpParts SplitExp(Vec x) {
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  x = Clamp(x, Splat(-105), Splat(89));
  // Adding this rounds to an integer, which is left in the low bits.
  const Vec shift = Splat(0x1.8p23F);
  const Vec shifted = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), shift);
  const Vec r = SubtractLn2Times(shifted - shift, x);

  const auto exponent = hn::BitCast(integers, shifted) - hn::BitCast(integers, shift);
  const auto half = hn::ShiftRight<1>(exponent);
  const auto bias = hn::Set(integers, 127);
  return {r * Polynomial(r, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040),
          hn::BitCast(kFloats, hn::ShiftLeft<23>(half + bias)),
          hn::BitCast(kFloats, hn::ShiftLeft<23>(exponent - half + bias))};
}

HWY_INLINE Vec Exp(Vec x) {
  const ExpParts parts = SplitExp(x);
  return hn::MulAdd(parts.fraction, parts.scale, parts.scale) * parts.more_scale;
}

// Cheaper than `Exp`, for x <= 0. It gives 0 below about -87.7.
HWY_INLINE Vec ExpOfNonPositive(Vec x) {
  const hn::RebindToSigned<hn::ScalableTag<float>> integers;
  x = Clamp(x, Splat(-88), Splat(0));
  // Adding this leaves the biased exponent in the low bits.
  const Vec shift = Splat(0x1.8p23F + 127);
  const Vec shifted = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), shift);
  const Vec r = SubtractLn2Times(shifted - shift, x);
  // A minimax fit, to 1e-7.
  return Polynomial(r, 1, 0.999999706, 0.49999148, 0.166676377, 0.0418981318, 0.00829029778) *
         hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
}

HWY_INLINE Vec Sigmoid(Vec x) { return Splat(1) / (Splat(1) + Exp(hn::Neg(x))); }

// From exp(2x) - 1, formed without cancellation near zero.
HWY_INLINE Vec Tanh(Vec x) {
  const ExpParts parts = SplitExp(Clamp(x + x, Splat(-20), Splat(20)));
  const Vec scale = parts.scale * parts.more_scale;
  const Vec minus_one = hn::MulAdd(parts.fraction, scale, scale - Splat(1));
  return minus_one / (minus_one + Splat(2));
}

// 1 - erf(|x|), to within 1.5e-7: Abramowitz and Stegun, formula 7.1.26.
HWY_INLINE Vec ErfcOfMagnitude(Vec x) {
  const Vec t = Splat(1) / hn::MulAdd(hn::Abs(x), Splat(0.3275911F), Splat(1));
  return t * Polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429) *
         Exp(hn::Neg(x * x));
}

// Near zero that bound is too loose, so Taylor's series takes over.
HWY_INLINE Vec Erf(Vec x) {
  const Vec series = x * Splat(2 * std::numbers::inv_sqrtpi_v<float>) *
                     Polynomial(x * x, 1, -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320);
  const Vec far = hn::CopySign(Splat(1) - ErfcOfMagnitude(x), x);
  return hn::IfThenElse(hn::Abs(x) < Splat(0.5F), series, far);
}

// `NormalTail(a)` is the chance that a standard normal variable exceeds a >= 0, to within 2e-7.
#if HWY_TARGET == HWY_AVX3

// Taylor's series around 32 points, whose coefficients one instruction looks up in two registers.
// The last point stands for all beyond it, and gives 0.
inline constexpr float kTailSpacing = 0.1875F;
inline constexpr auto kTailSeries = [] {
  std::array<std::array<float, 2 * kLanes>, 5> series{};
  for (size_t point = 0; point + 1 < 2 * kLanes; ++point) {
    const double a = static_cast<double>(point) * kTailSpacing;
    // exp(a^2 / 2), and the area under the density from 0 to a, over the density at a.
    double growth = 0;
    double area = 0;
    double growth_term = 1;
    double area_term = a;
    for (int n = 1; n < 80; ++n) {
      growth += growth_term;
      area += area_term;
      growth_term *= a * a / (2 * n);
      area_term *= a * a / ((2 * n) + 1);
    }
    const double density = std::numbers::inv_sqrtpi / std::numbers::sqrt2 / growth;
    const std::array terms{0.5 - (density * area), -density, density * a / 2,
                           density * (1 - (a * a)) / 6, density * a * ((a * a) - 3) / 24};
    for (size_t i = 0; i < terms.size(); ++i) series[i][point] = static_cast<float>(terms[i]);
  }
  return series;
}();

HWY_INLINE Vec NormalTail(Vec a) {
  a = hn::Min(a, Splat((2 * kLanes - 1) * kTailSpacing));
  const Vec shift = Splat(0x1.8p23F);
  const Vec point = hn::MulAdd(a, Splat(1 / kTailSpacing), shift);
  const Vec offset = hn::NegMulAdd(point - shift, Splat(kTailSpacing), a);
  Vec sum = Splat(0);
  SENNIT_UNROLL for (size_t i = 1; i <= kTailSeries.size(); ++i) {
    const float* table = kTailSeries[kTailSeries.size() - i].data();
    const Vec term{_mm512_permutex2var_ps(Whole::Load(table).raw, _mm512_castps_si512(point.raw),
                                          Whole::Load(table + kLanes).raw)};
    sum = i == 1 ? term : hn::MulAdd(sum, offset, term);
  }
  return sum;
}

#else

// The polynomial is a minimax fit to its logarithm, and keeps falling beyond the fitted [0, 6].
HWY_INLINE Vec NormalTail(Vec a) {
  return ExpOfNonPositive(Polynomial(a, -std::numbers::ln2, -0.797887189, -0.318277479,
                                     -0.0364661298, 0.00502604714, -0.000205073429, -7.97607594e-05,
                                     1.6265423e-05, -9.97754774e-07));
}

#endif

HWY_INLINE Vec Gelu(Vec x) {
  const Vec tail = NormalTail(hn::Abs(x));
  return x * hn::IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Vec GeluTanh(Vec x) {
  constexpr double kFactor = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * Sigmoid(x * Polynomial(x * x, kFactor, kFactor * 0.044715));
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
