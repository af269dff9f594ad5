// In a formula, $x and $y are the operands and $T is their type. $U is an unsigned type at least as
// wide as that and as `int`, in which integers may overflow. $a and $b are a unary function's alpha
// and beta. An empty formula means that the device has none.
#include "compute/opencl/elementwise/formulas.h"

#include "absl/strings/str_replace.h"
#include "compute/opencl/movement/walk.h"
#include "graph/ops/elementwise.h"

namespace sennit::opencl {
namespace {

// A NaN on either side is the result.
constexpr std::string_view kSmallerFormula = "$y < $x || $y != $y ? $y : $x";
constexpr std::string_view kLargerFormula = "$y > $x || $y != $y ? $y : $x";

// clang-format off
std::string_view FloatFormula(ops::Unary::Function function) {
  using enum ops::Unary::Function;
  switch (function) {
    case kAbs: return "fabs($x)";
    case kNeg: return "-$x";
    case kSign: return "$x == 0 || isnan($x) ? $x : copysign(1.0f, $x)";
    case kCeil: return "ceil($x)";
    case kFloor: return "floor($x)";
    case kRound: return "rint($x)";
    case kReciprocal: return "quotient(1, $x)";
    case kSqrt: return "sqrt($x)";
    case kExp: return "exp($x)";
    case kLog: return "log($x)";
    case kErf: return "erf($x)";
    case kSin: return "sin($x)";
    case kCos: return "cos($x)";
    case kTan: return "tan($x)";
    case kAsin: return "asin($x)";
    case kAcos: return "acos($x)";
    case kAtan: return "atan($x)";
    case kSinh: return "sinh($x)";
    case kCosh: return "cosh($x)";
    case kTanh: return "tanh($x)";
    case kAsinh: return "asinh($x)";
    case kAcosh: return "acosh($x)";
    case kAtanh: return "atanh($x)";
    case kRelu: return "$x < 0 ? 0 : $x";
    case kLeakyRelu: return "activate_leaky_relu($x, $a, 0)";
    case kThresholdedRelu: return "$x > $a ? $x : 0";
    case kElu: return "$x < 0 ? $a * expm1($x) : $x";
    case kSelu: return "$b * ($x < 0 ? $a * expm1($x) : $x)";
    case kCelu: return "$x < 0 ? $a * expm1($x / $a) : $x";
    case kShrink: return "$x < -$a ? $x + $b : $x > $a ? $x - $b : 0";
    case kSigmoid: return "activate_sigmoid($x, 0, 0)";
    case kHardSigmoid: return "activate_hard_sigmoid($x, $a, $b)";
    case kHardSwish: return "activate_hard_swish($x, 0, 0)";
    case kSwish: return "$x * activate_sigmoid($a * $x, 0, 0)";
    case kGelu: return "activate_gelu($x, 0, 0)";
    case kGeluTanh: return "activate_gelu_tanh($x, 0, 0)";
    case kSoftplus: return "softplus($x)";
    case kSoftsign: return "$x / (1 + fabs($x))";
    case kMish: return "$x * tanh(softplus($x))";
    case kIsNan: return "isnan($x)";
    case kIsInf: return "isinf($x) && ($x < 0 ? $a : $b) != 0";
    default: return "";
  }
}

std::string_view IntegerFormula(ops::Unary::Function function) {
  using enum ops::Unary::Function;
  switch (function) {
    case kAbs: return "$x < 0 ? -($U)$x : ($U)$x";
    case kNeg: return "-($U)$x";
    case kSign: return "($x > 0) - ($x < 0)";
    case kRelu: return "$x < 0 ? 0 : $x";
    case kNot: return "!$x";
    case kBitwiseNot: return "~$x";
    default: return "";
  }
}

std::string_view AnyTypeFormula(ops::Binary::Function function) {
  using enum ops::Binary::Function;
  switch (function) {
    case kMin: return kSmallerFormula;
    case kMax: return kLargerFormula;
    case kEqual: return "$x == $y";
    case kLess: return "$x < $y";
    case kLessOrEqual: return "$x <= $y";
    case kGreater: return "$x > $y";
    case kGreaterOrEqual: return "$x >= $y";
    default: return "";
  }
}

// Mod is still to be given the divisor's sign, and Mean to be divided.
std::string_view FloatFormula(ops::Binary::Function function) {
  using enum ops::Binary::Function;
  switch (function) {
    case kAdd: case kMean: return "$x + $y";
    case kSub: return "$x - $y";
    case kMul: return "$x * $y";
    case kDiv: return "quotient($x, $y)";
    case kPow: return "pow($x, (float)$y)";
    case kPRelu: return "$x < 0 ? $x * $y : $x";
    case kMod: case kFmod: return "fmod($x, $y)";
    default: return AnyTypeFormula(function);
  }
}

std::string_view IntegerFormula(ops::Binary::Function function) {
  using enum ops::Binary::Function;
  switch (function) {
    case kAdd: return "($U)$x + ($U)$y";
    case kSub: return "($U)$x - ($U)$y";
    case kMul: return "($U)$x * ($U)$y";
    case kDiv: return "IS_MINUS_ONE($y) ? -($U)$x : ($U)($x / SAFE_DIVISOR($y, fault))";
    case kPow: return "integer_power($x, $y)";
    case kPRelu: return "$x < 0 ? ($U)$x * ($U)$y : ($U)$x";
    case kMod: case kFmod: return "REMAINDER($x, SAFE_DIVISOR($y, fault))";
    case kAnd: return "$x & $y";
    case kOr: return "$x | $y";
    case kXor: return "$x ^ $y";
    case kShiftLeft: return "$y < 8 * sizeof($T) ? ($U)$x << $y : 0";
    case kShiftRight: return "$y < 8 * sizeof($T) ? ($U)$x >> $y : 0";
    default: return AnyTypeFormula(function);
  }
}
// clang-format on

template <typename Function>
std::string_view FormulaOf(Function function, DataType type) {
  return kFloatTypes.contains(type) ? FloatFormula(function) : IntegerFormula(function);
}

// `pow` takes some hundred instructions. Empty unless the exponent is one that needs none.
std::string_view PlainPowerFormula(const TensorInfo& exponent) {
  if (!IsFloatParameter(exponent)) return "";
  const float number = ToVector<float>(exponent.constant)[0];
  if (number == 2) return "$x * $x";
  return number == 3 ? "$x * $x * $x" : "";
}

// As `ConvertElements`. $T is the type cast to.
std::string_view CastFormula(DataType from, DataType to) {
  if (to == DataType::kBool) return "$x != 0";
  if (to == DataType::kFloat16) return "from_f16(to_f16($x))";
  if (to == DataType::kBfloat16) return "from_bf16(to_bf16($x))";
  const bool truncates = kFloatTypes.contains(from) && !kFloatTypes.contains(to);
  return truncates ? "isnan($x) ? 0 : convert_$T_sat($x)" : "$x";
}

}  // namespace

std::string_view RegisterType(DataType type) {
  if (kFloatTypes.contains(type)) return "float";
  return BitsType(ElementSize(type)).substr(kSignedTypes.contains(type) ? 1 : 0);
}

bool IsFloatParameter(const TensorInfo& tensor) {
  return tensor.constant && kFloatTypes.contains(tensor.type) &&
         tensor.constant.element_count() == 1;
}

bool HasFormula(const Node& node, std::span<const TensorInfo* const> inputs) {
  if (const auto* unary = node.as<ops::Unary>()) {
    return !FormulaOf(unary->function, inputs[0]->type).empty();
  }
  // An integer's power with a float exponent is truncated, so it would have to be exact.
  if (node.as<ops::Binary>() != nullptr) {
    return kFloatTypes.contains(inputs[0]->type) || !kFloatTypes.contains(inputs.back()->type);
  }
  return node.as<ops::Clip>() != nullptr || node.as<ops::Where>() != nullptr ||
         node.as<ops::Cast>() != nullptr;
}

std::string FormulaWriter::Parameter(float number) {
  parameters_.push_back(number);
  return absl::StrFormat("p%d", parameters_.size() - 1);
}

std::string FormulaWriter::Declare(DataType type, std::string_view expression) {
  std::string name = absl::StrFormat("v%d", values_++);
  absl::StrAppendFormat(&code_, "const %s %s = %s; ", RegisterType(type), name, expression);
  return name;
}

std::string FormulaWriter::Compute(const Node& node, std::span<const Term> inputs,
                                   DataType output) {
  const DataType type = inputs[0].info->type;
  std::string x = inputs[0].name;
  if (node.as<ops::Binary>() != nullptr) return ComputeBinary(node, inputs, output);
  if (node.as<ops::Cast>() != nullptr) return Apply(CastFormula(type, output), output, output, x);
  if (node.as<ops::Where>() != nullptr) {
    return Declare(output, absl::StrFormat("%s ? %s : %s", x, inputs[1].name, inputs[2].name));
  }
  if (const auto* unary = node.as<ops::Unary>()) {
    std::string formula(FormulaOf(unary->function, type));
    for (const auto& [mark, number] : {std::pair{"$a", unary->alpha}, {"$b", unary->beta}}) {
      if (formula.find(mark) == std::string::npos) continue;
      absl::StrReplaceAll({{mark, Parameter(number)}}, &formula);
    }
    return Apply(formula, type, output, x);
  }
  // Clip.
  for (size_t bound = 1; bound < inputs.size(); ++bound) {
    if (inputs[bound].info == nullptr) continue;
    x = Apply(bound == 1 ? kLargerFormula : kSmallerFormula, type, type, x, inputs[bound].name);
  }
  return x;
}

std::string FormulaWriter::ComputeBinary(const Node& node, std::span<const Term> inputs,
                                         DataType output) {
  using enum ops::Binary::Function;
  const ops::Binary::Function function = node.as<ops::Binary>()->function;
  const DataType type = inputs[0].info->type;
  std::string_view formula = function == kPow ? PlainPowerFormula(*inputs[1].info) : "";
  if (formula.empty()) formula = FormulaOf(function, type);

  std::string x = inputs[0].name;
  for (const Term& term : inputs.subspan(1)) x = Apply(formula, type, output, x, term.name);
  if (function == kMod) {
    return Apply("$x != 0 && ($x < 0) != ($y < 0) ? $x + $y : $x", type, type, x, inputs[1].name);
  }
  return function == kMean ? Declare(type, absl::StrFormat("quotient(%s, %d)", x, inputs.size()))
                           : x;
}

std::string FormulaWriter::Apply(std::string_view formula, DataType type, DataType output,
                                 const std::string& x, const std::string& y) {
  const char* wrapping = ElementSize(type) == sizeof(int64_t) ? "ulong" : "uint";
  const std::string own(RegisterType(type));
  return Declare(output,
                 absl::StrReplaceAll(std::string(formula),
                                     {{"$x", x}, {"$y", y}, {"$T", own}, {"$U", wrapping}}));
}

}  // namespace sennit::opencl
