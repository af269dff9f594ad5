// Element-wise operators whose inputs broadcast.
#include <algorithm>
#include <cmath>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/elementwise.h"

namespace sennit::reference {
namespace {

using BinaryFunction = ops::Binary::Function;

// The least integer divided by -1 would trap.
template <typename T>
bool IsIntegerMinusOne(T x) {
  return std::is_same_v<T, int64_t> && x == static_cast<T>(-1);
}

// With the dividend's sign.
template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return IsIntegerMinusOne(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T Power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    // The exact result is then a fraction, which truncates.
    if (IsNegative(exponent) && Magnitude(base) != 1) return 0;
    T power = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits /= 2) {
      if (bits % 2 != 0) power = Times(power, base);
      base = Times(base, base);
    }
    return power;
  } else {
    return std::pow(base, exponent);
  }
}

uint64_t ApplyBitwise(BinaryFunction function, uint64_t a, uint64_t b) {
  using enum ops::Binary::Function;
  if (function == kAnd) return a & b;
  if (function == kOr) return a | b;
  if (function == kXor) return a ^ b;
  if (b >= 64) return 0;
  return function == kShiftLeft ? a << b : a >> b;
}

template <typename T>
T ApplyBinary(BinaryFunction function, T a, T b) {
  using enum ops::Binary::Function;
  // clang-format off
  switch (function) {
    case kAdd: case kMean: return Plus(a, b);
    case kSub: return Minus(a, b);
    case kMul: return Times(a, b);
    case kDiv: return IsIntegerMinusOne(b) ? Times(a, b) : a / b;
    case kPow: return Power(a, b);
    case kMin: return Smaller(a, b);
    case kMax: return Larger(a, b);
    case kPRelu: return IsNegative(a) ? Times(a, b) : a;
    case kFmod: return Remainder(a, b);
    case kMod: {
      const T rest = Remainder(a, b);
      return rest != 0 && IsNegative(rest) != IsNegative(b) ? rest + b : rest;
    }
    case kEqual: return a == b;
    case kLess: return a < b;
    case kLessOrEqual: return a <= b;
    case kGreater: return a > b;
    case kGreaterOrEqual: return a >= b;
    case kAnd: case kOr: case kXor: case kShiftLeft: case kShiftRight: break;
  }
  // clang-format on
  return static_cast<T>(ApplyBitwise(function, static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
}

template <typename T>
absl::Status RunBinaryAs(BinaryFunction function, const Call& call) {
  using enum ops::Binary::Function;
  const Shape& shape = call.outputs[0].shape();
  const bool divides = function == kDiv || function == kMod || function == kFmod;
  std::vector<T> result = BroadcastTo<T>(call.inputs[0], shape);
  for (const Tensor& input : call.inputs.subspan(1)) {
    const std::vector<T> other = BroadcastTo<T>(input, shape);
    if (std::is_integral_v<T> && divides && std::count(other.begin(), other.end(), T{}) > 0) {
      return Invalid("expected integer divisors other than 0, got 0");
    }
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = ApplyBinary(function, result[i], other[i]);
  }
  if (function == kMean) {
    for (T& sum : result) sum /= static_cast<T>(call.inputs.size());
  }
  Store(result, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunBinary(const ops::Binary& op, const Call& call) {
  // Pow's exponent may be a float when its base is not.
  const DataType last = call.inputs.back().type();
  return VisitWideType(kFloatTypes.contains(last) ? last : call.inputs[0].type(),
                       [&]<typename T>(T) { return RunBinaryAs<T>(op.function, call); });
}

absl::Status RunWhere(const ops::Where& /*op*/, const Call& call) {
  const Tensor& output = call.outputs[0];
  const std::vector<uint8_t> condition = BroadcastTo<uint8_t>(call.inputs[0], output.shape());
  Offsets chosen = BroadcastOffsets(call.inputs[1].shape(), output.shape());
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (condition[i] == 0) chosen[i] = kOutside;
  }
  CopyElements(call.inputs[2], BroadcastOffsets(call.inputs[2].shape(), output.shape()), output);
  CopyElements(call.inputs[1], chosen, output);
  return absl::OkStatus();
}

}  // namespace

void AddBinary(Implementations& implementations) {
  // clang-format off
  AddEach(implementations,
          {"Add", "Sub", "Mul", "Div", "Pow", "Mod", "PRelu", "Sum", "Mean", "Min", "Max", "Equal",
           "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "And", "Or", "Xor", "BitwiseAnd",
           "BitwiseOr", "BitwiseXor", "BitShift"},
          RunBinary);
  // clang-format on
  implementations.Add("Where", RunWhere);
}

}  // namespace sennit::reference
