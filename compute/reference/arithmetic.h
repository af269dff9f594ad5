// Scalar arithmetic in the wide types, defined for every value: integers wrap and NaN spreads.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace sennit::reference {

// Unsigned arithmetic has the same bits as signed, and may overflow.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
T Plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}
template <typename T>
T Minus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}
template <typename T>
T Times(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}
template <typename T>
bool IsNegative(T a) {
  return std::is_signed_v<T> && a < T{};
}
template <typename T>
T Magnitude(T a) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(a);
  return IsNegative(a) ? Minus(T{}, a) : a;
}
template <typename T>
T Smaller(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}
template <typename T>
T Larger(T a, T b) {
  return b > a || std::isnan(b) ? b : a;
}
template <typename T>
T Greatest() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? Limits::infinity() : Limits::max();
}
template <typename T>
T Least() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

}  // namespace sennit::reference
