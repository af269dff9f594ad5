// Element-wise operators of one tensor, and the same functions as fused activations.
#include <cmath>
#include <numbers>

#include "compute/reference/activation.h"
#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "graph/ops/elementwise.h"

namespace sennit::reference {
namespace {

using UnaryFunction = ops::Unary::Function;

template <typename T>
T Clamp(T x, T low, T high) {
  return Smaller(Larger(x, low), high);
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return Larger(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double GeluTanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x))));
}

}  // namespace

double ApplyUnary(UnaryFunction function, double x, double alpha, double beta) {
  using enum ops::Unary::Function;
  // clang-format off
  switch (function) {
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return x == 0 || std::isnan(x) ? x : std::copysign(1.0, x);
    case kCeil: return std::ceil(x);
    case kFloor: return std::floor(x);
    case kRound: return std::nearbyint(x);
    case kReciprocal: return 1 / x;
    case kSqrt: return std::sqrt(x);
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kErf: return std::erf(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kTan: return std::tan(x);
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kTanh: return std::tanh(x);
    case kAsinh: return std::asinh(x);
    case kAcosh: return std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kRelu: return Larger(x, 0.0);
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kThresholdedRelu: return x > alpha ? x : 0;
    case kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case kSelu: return beta * (x < 0 ? alpha * std::expm1(x) : x);
    case kCelu: return x < 0 ? alpha * std::expm1(x / alpha) : x;
    case kShrink:
      if (x < -alpha) return x + beta;
      return x > alpha ? x - beta : 0;
    case kSigmoid: return Sigmoid(x);
    case kHardSigmoid: return Clamp((alpha * x) + beta, 0.0, 1.0);
    case kHardSwish: return x * Clamp((x / 6) + 0.5, 0.0, 1.0);
    case kSwish: return x * Sigmoid(alpha * x);
    case kGelu: return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case kGeluTanh: return GeluTanh(x);
    case kSoftplus: return Softplus(x);
    case kSoftsign: return x / (1 + std::abs(x));
    case kMish: return x * std::tanh(Softplus(x));
    case kNot: return x == 0 ? 1 : 0;
    case kIsNan: return std::isnan(x) ? 1 : 0;
    case kIsInf:
      if (!std::isinf(x)) return 0;
      return x < 0 ? alpha : beta;
    case kBitwiseNot: break;  // Integers only.
  }
  // clang-format on
  return x;
}

double Activate(const ops::Activation& activation, double x) {
  using enum ops::Activation::Kind;
  const double alpha = activation.alpha;
  const double beta = activation.beta;
  // clang-format off
  switch (activation.kind) {
    case kClip: return Clamp(x, alpha, beta);
    case kLeakyRelu: return ApplyUnary(UnaryFunction::kLeakyRelu, x, alpha);
    case kSigmoid: return Sigmoid(x);
    case kHardSigmoid: return ApplyUnary(UnaryFunction::kHardSigmoid, x, alpha, beta);
    case kHardSwish: return ApplyUnary(UnaryFunction::kHardSwish, x);
    case kSilu: return x * Sigmoid(x);
    case kTanh: return std::tanh(x);
    case kGelu: return ApplyUnary(UnaryFunction::kGelu, x);
    case kGeluTanh: return GeluTanh(x);
    case kNone: break;
  }
  // clang-format on
  return x;
}

namespace {

template <typename T, typename Function>
absl::Status MapElements(const Call& call, const Function& function) {
  std::vector<T> elements = ToVector<T>(call.inputs[0]);
  for (T& x : elements) x = function(x);
  Store(elements, call.outputs[0]);
  return absl::OkStatus();
}

// A double cannot hold every 64-bit integer, so functions that keep their size bypass it.
template <typename T>
absl::Status RunUnaryAs(const ops::Unary& op, const Call& call) {
  using enum ops::Unary::Function;
  if constexpr (std::is_integral_v<T>) {
    if (op.function == kAbs) return MapElements<T>(call, Magnitude<T>);
    if (op.function == kNeg) return MapElements<T>(call, [](T x) { return Minus(T{}, x); });
    if (op.function == kRelu) return MapElements<T>(call, [](T x) { return Larger(x, T{}); });
    if (op.function == kBitwiseNot) return MapElements<T>(call, [](T x) { return ~x; });
  }
  return MapElements<double>(
      call, [&](double x) { return ApplyUnary(op.function, x, op.alpha, op.beta); });
}

absl::Status RunUnary(const ops::Unary& op, const Call& call) {
  return VisitWideType(call.inputs[0].type(),
                       [&]<typename T>(T) { return RunUnaryAs<T>(op, call); });
}

absl::Status RunClip(const ops::Clip& /*op*/, const Call& call) {
  return VisitWideType(call.inputs[0].type(), [&]<typename T>(T) {
    const T low = call.has(1) ? ToVector<T>(call.inputs[1])[0] : Least<T>();
    const T high = call.has(2) ? ToVector<T>(call.inputs[2])[0] : Greatest<T>();
    return MapElements<T>(call, [&](T x) { return Clamp(x, low, high); });
  });
}

absl::Status RunCast(const ops::Cast& /*op*/, const Call& call) {
  ConvertElements(call.inputs[0], call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void StoreActivated(std::vector<double> sums, const ops::Activation& activation, const Call& call,
                    size_t residual_input) {
  if (call.has(residual_input)) {
    const std::vector<double> residual = ToVector<double>(call.inputs[residual_input]);
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += residual[i];
  }
  for (double& sum : sums) sum = Activate(activation, sum);
  Store(sums, call.outputs[0]);
}

void AddUnary(Implementations& implementations) {
  // clang-format off
  AddEach(implementations,
          {"Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt", "Exp", "Log",
           "Erf", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh",
           "Acosh", "Atanh", "Relu", "LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu",
           "Shrink", "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Gelu", "Softplus",
           "Softsign", "Mish", "Not", "BitwiseNot", "IsNaN", "IsInf"},
          RunUnary);
  // clang-format on
  implementations.Add("Clip", RunClip);
  AddEach(implementations, {"Cast", "CastLike"}, RunCast);
}

}  // namespace sennit::reference
