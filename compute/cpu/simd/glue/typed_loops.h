// Arithmetic, comparisons, selection and casts. They mix element sizes, which the compiler's
// vectoriser handles in fewer words than Highway does. A BOOL is a byte that holds 0 or 1.
#pragma once

#include <cmath>
#include <type_traits>

#include "compute/cpu/glue/microkernels.h"
#include "compute/cpu/simd/vector.h"
#include "compute/reference/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace sennit::cpu::HWY_NAMESPACE::glue {

template <ops::Binary::Function kFunction, typename T>
HWY_INLINE auto Combine(T a, T b) {
  using enum ops::Binary::Function;
  if constexpr (kFunction == kAdd) return reference::Plus(a, b);
  if constexpr (kFunction == kSub) return reference::Minus(a, b);
  if constexpr (kFunction == kMul) return reference::Times(a, b);
  if constexpr (kFunction == kDiv) return static_cast<T>(a / b);
  if constexpr (kFunction == kPow) return std::pow(a, b);
  if constexpr (kFunction == kPRelu) return a * (a < 0 ? b : 1);
  if constexpr (kFunction == kMin) return reference::Smaller(a, b);
  if constexpr (kFunction == kMax) return reference::Larger(a, b);
  if constexpr (kFunction == kEqual) return static_cast<uint8_t>(a == b);
  if constexpr (kFunction == kLess) return static_cast<uint8_t>(a < b);
  if constexpr (kFunction == kLessOrEqual) return static_cast<uint8_t>(a <= b);
  if constexpr (kFunction == kGreater) return static_cast<uint8_t>(a > b);
  if constexpr (kFunction == kGreaterOrEqual) return static_cast<uint8_t>(a >= b);
  if constexpr (kFunction == kAnd) return static_cast<T>(a & b);
  if constexpr (kFunction == kOr) return static_cast<T>(a | b);
  if constexpr (kFunction == kXor) return static_cast<T>(a ^ b);
}

template <ops::Binary::Function kFunction, typename T>
void BinaryLoop(const ElementRun& run) {
  const auto* a = static_cast<const T*>(run.inputs[0]);
  const auto* b = static_cast<const T*>(run.inputs[1]);
  auto* y = static_cast<decltype(Combine<kFunction>(*a, *b))*>(run.output);
  const size_t count = run.count;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) y[i] = Combine<kFunction>(a[i], b[i]);
}

template <typename T, ops::Binary::Function... kFunctions>
ElementLoop FindAmong(ops::Binary::Function function) {
  ElementLoop loop = nullptr;
  ((loop = function == kFunctions ? BinaryLoop<kFunctions, T> : loop), ...);
  return loop;
}

template <typename T, ops::Binary::Function... kMore>
ElementLoop FindArithmetic(ops::Binary::Function function) {
  using enum ops::Binary::Function;
  return FindAmong<T, kAdd, kSub, kMul, kDiv, kMin, kMax, kEqual, kLess, kLessOrEqual, kGreater,
                   kGreaterOrEqual, kMore...>(function);
}

inline ElementLoop FindBinary(ops::Binary::Function function, DataType type) {
  using enum ops::Binary::Function;
  if (type == DataType::kFloat32) return FindArithmetic<float, kPow, kPRelu>(function);
  if (type == DataType::kInt32) return FindArithmetic<int32_t>(function);
  if (type == DataType::kInt64) return FindArithmetic<int64_t>(function);
  if (type == DataType::kBool) return FindAmong<uint8_t, kEqual, kAnd, kOr, kXor>(function);
  return nullptr;
}

template <typename T>
void WhereLoop(const ElementRun& run) {
  using Bits [[gnu::may_alias]] = T;
  const auto* condition = static_cast<const uint8_t*>(run.inputs[0]);
  const auto* a = static_cast<const Bits*>(run.inputs[1]);
  const auto* b = static_cast<const Bits*>(run.inputs[2]);
  auto* y = static_cast<Bits*>(run.output);
  const size_t count = run.count;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    const T chosen = a[i];
    const T other = b[i];
    y[i] = condition[i] != 0 ? chosen : other;
  }
}

inline ElementLoop FindWhere(size_t element_size) {
  if (element_size == 1) return WhereLoop<uint8_t>;
  if (element_size == 2) return WhereLoop<uint16_t>;
  return element_size == 4 ? WhereLoop<uint32_t> : WhereLoop<uint64_t>;
}

template <typename From, typename To>
void CastLoop(const ElementRun& run) {
  const auto* x = static_cast<const From*>(run.inputs[0]);
  auto* y = static_cast<To*>(run.output);
  const size_t count = run.count;
#pragma omp simd
  for (size_t i = 0; i < count; ++i) {
    y[i] = static_cast<To>(x[i]);  // NOLINT(bugprone-signed-char-misuse): INT8 is a number.
  }
}

template <typename To>
ElementLoop FindCastFromInteger(DataType from) {
  if (from == DataType::kBool || from == DataType::kUint8) return CastLoop<uint8_t, To>;
  if (from == DataType::kInt8) return CastLoop<int8_t, To>;
  if (from == DataType::kInt32) return CastLoop<int32_t, To>;
  return from == DataType::kInt64 ? CastLoop<int64_t, To> : nullptr;
}

// Highway's portable conversions of these lose infinities.
#if HWY_TARGET != HWY_SCALAR
inline void WidenHalves(const ElementRun& run) {
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
  const auto* x = static_cast<const hwy::float16_t*>(run.inputs[0]);
  auto* y = static_cast<float*>(run.output);
  size_t i = 0;
  for (; i + kLanes <= run.count; i += kLanes) {
    Whole::Store(hn::PromoteTo(kFloats, hn::LoadU(halves, x + i)), y + i);
  }
  for (; i < run.count; ++i)
    y[i] = static_cast<float>(static_cast<const Float16*>(run.inputs[0])[i]);
}

inline void NarrowToHalves(const ElementRun& run) {
  const hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> halves;
  const auto* x = static_cast<const float*>(run.inputs[0]);
  auto* y = static_cast<hwy::float16_t*>(run.output);
  size_t i = 0;
  for (; i + kLanes <= run.count; i += kLanes) {
    hn::StoreU(hn::DemoteTo(halves, Whole::Load(x + i)), halves, y + i);
  }
  for (; i < run.count; ++i) static_cast<Float16*>(run.output)[i] = Float16(x[i]);
}
#endif

inline ElementLoop FindCast(DataType from, DataType to) {
#if HWY_TARGET != HWY_SCALAR
  if (from == DataType::kFloat16 && to == DataType::kFloat32) return WidenHalves;
  if (from == DataType::kFloat32 && to == DataType::kFloat16) return NarrowToHalves;
#endif
  if (to == DataType::kFloat32) return FindCastFromInteger<float>(from);
  if (to == DataType::kInt32) return FindCastFromInteger<int32_t>(from);
  return to == DataType::kInt64 ? FindCastFromInteger<int64_t>(from) : nullptr;
}

}  // namespace sennit::cpu::HWY_NAMESPACE::glue
HWY_AFTER_NAMESPACE();
