// The element-wise microkernels.
#pragma once

#include <algorithm>
#include <limits>

#include "compute/cpu/microkernels.h"
#include "compute/cpu/simd/math.h"
#include "compute/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE {

template <typename Function>
HWY_INLINE void Map(const float* input, size_t count, float* output, Function function) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Whole::Store(function(Whole::Load(input + i)), output + i);
  }
  if (const Part rest{count - i}; i < count) rest.Store(function(rest.Load(input + i)), output + i);
}

HWY_INLINE Vec LeakyRelu(Vec x, Vec slope) { return hn::IfThenElse(x < Splat(0), x * slope, x); }

HWY_INLINE Vec HardSigmoid(Vec x, float slope, float offset) {
  return Clamp(hn::MulAdd(x, Splat(slope), Splat(offset)), Splat(0), Splat(1));
}

inline void Activate(const ops::Activation& activation, const float* in, size_t count, float* out) {
  using enum ops::Activation::Kind;
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case kNone:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return x; });
    case kClip:
      return Map(in, count, out,
                 [=](Vec x) HWY_ATTR { return Clamp(x, Splat(alpha), Splat(beta)); });
    case kLeakyRelu:
      return Map(in, count, out, [=](Vec x) HWY_ATTR { return LeakyRelu(x, Splat(alpha)); });
    case kSigmoid:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Sigmoid(x); });
    case kHardSigmoid:
      return Map(in, count, out, [=](Vec x) HWY_ATTR { return HardSigmoid(x, alpha, beta); });
    case kHardSwish:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return x * HardSigmoid(x, 1.F / 6, 0.5F); });
    case kSilu:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return x * Sigmoid(x); });
    case kTanh:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Tanh(x); });
    case kGelu:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Gelu(x); });
    case kGeluTanh:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return GeluTanh(x); });
  }
}

inline void Unary(ops::Unary::Function function, const float* in, size_t count, float* out) {
  using enum ops::Unary::Function;
  switch (function) {
    case kAbs:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return hn::Abs(x); });
    case kNeg:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return hn::Neg(x); });
    case kReciprocal:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Splat(1) / x; });
    case kSqrt:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return hn::Sqrt(x); });
    case kExp:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Exp(x); });
    case kErf:
      return Map(in, count, out, [](Vec x) HWY_ATTR { return Erf(x); });
    default:
      HWY_ABORT("no microkernel for this unary function");
  }
}

template <typename Function>
HWY_INLINE void Zip(BinaryOperand a, BinaryOperand b, size_t rows, size_t columns, float* output,
                    Function function) {
  for (size_t row = 0; row < rows; ++row, output += columns) {
    const float* left = a.data + (row * a.row_stride);
    const float* right = b.data + (row * b.row_stride);
    if (a.repeats) {
      Map(right, columns, output, [&, x = *left](Vec y) HWY_ATTR { return function(Splat(x), y); });
    } else if (b.repeats) {
      Map(left, columns, output, [&, y = *right](Vec x) HWY_ATTR { return function(x, Splat(y)); });
    } else {
      for (size_t i = 0; i < columns; i += kLanes) {
        const Part lanes{std::min(kLanes, columns - i)};
        lanes.Store(function(lanes.Load(left + i), lanes.Load(right + i)), output + i);
      }
    }
  }
}

inline void Binary(ops::Binary::Function function, BinaryOperand a, BinaryOperand b, size_t rows,
                   size_t columns, float* out) {
  using enum ops::Binary::Function;
  switch (function) {
    case kAdd:
      return Zip(a, b, rows, columns, out, [](Vec x, Vec y) HWY_ATTR { return x + y; });
    case kSub:
      return Zip(a, b, rows, columns, out, [](Vec x, Vec y) HWY_ATTR { return x - y; });
    case kMul:
      return Zip(a, b, rows, columns, out, [](Vec x, Vec y) HWY_ATTR { return x * y; });
    default:
      HWY_ABORT("no microkernel for this binary function");
  }
}

}  // namespace sennit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
