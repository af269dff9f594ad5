#include "graph/ops/elementwise.h"

#include <algorithm>
#include <utility>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

using ElementwiseFactory = decltype(OperatorSchema::create);

absl::Status BroadcastAllInputs(ShapeContext& context) {
  Dims output = context.dims(0);
  for (size_t i = 1; i < context.input_count(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(output, Broadcast(output, context.dims(i)));
  }
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

// Div rounds towards zero and `Dim` rounds down, so they agree only on what is not negative.
Dim DivideCarried(Dim a, Dim b) {
  const auto negative = [](Dim dim) { return dim.is_number() && dim.number() < 0; };
  return negative(a) || negative(b) ? Dim() : a / b;
}

// Whether a < b is certain. A bare symbol is an extent, so it lies in [0, kMaxElements].
bool ProvablyLess(Dim a, Dim b) {
  if (a.is_number() && b.is_number()) return a.number() < b.number();
  return (a.is_number() && a.number() < 0 && b.symbol()) ||
         (a.symbol() && b.is_number() && b.number() > kMaxElements);
}

bool ProvablyAtMost(Dim a, Dim b) { return a == b || ProvablyLess(a, b) || (a == 0 && b.symbol()); }

// `yes` or `no`, whichever is proved.
Dim Decide(bool is_yes, Dim yes, bool is_no, Dim no) {
  if (is_yes) return yes;
  return is_no ? no : Dim();
}

Dim CombineCarried(Binary::Function function, Dim a, Dim b) {
  using enum Binary::Function;
  switch (function) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return DivideCarried(a, b);
    case kMin:
      return Decide(ProvablyAtMost(a, b), a, ProvablyAtMost(b, a), b);
    case kMax:
      return Decide(ProvablyAtMost(a, b), b, ProvablyAtMost(b, a), a);
    case kEqual:
      return Decide(a == b, 1, ProvablyLess(a, b) || ProvablyLess(b, a), 0);
    case kLess:
      return Decide(ProvablyLess(a, b), 1, ProvablyAtMost(b, a), 0);
    case kGreater:
      return Decide(ProvablyLess(b, a), 1, ProvablyAtMost(a, b), 0);
    default:
      return {};
  }
}

void CarryArithmetic(Binary::Function function, ShapeContext& context) {
  if (context.input_count() != 2) return;
  const std::optional<Dims> a = CarriedValues(context, 0);
  const std::optional<Dims> b = CarriedValues(context, 1);
  if (!a || !b || a->empty() || b->empty()) return;
  Dims values(std::max(a->size(), b->size()));
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = CombineCarried(function, (*a)[i % a->size()], (*b)[i % b->size()]);
  }
  context.SetValues(std::move(values));
}

void AddUnarySchemas(Schemas& schemas) {
  using enum Unary::Function;
  const auto add = [&](std::string_view name, TypeSet types, ElementwiseFactory create,
                       Operand output = kData) {
    schemas.push_back({.name = name, .types = types, .outputs = {output}, .create = create});
  };
  add("Abs", kNumberTypes, Create<Unary, kAbs>);
  add("Sign", kNumberTypes, Create<Unary, kSign>);
  add("Shrink", kNumberTypes, Create<Unary, kShrink>);
  add("Neg", kFloatTypes | kSignedTypes, Create<Unary, kNeg>);
  add("Relu", kFloatTypes | kSignedTypes, Create<Unary, kRelu>);
  add("Ceil", kFloatTypes, Create<Unary, kCeil>);
  add("Floor", kFloatTypes, Create<Unary, kFloor>);
  add("Round", kFloatTypes, Create<Unary, kRound>);
  add("Reciprocal", kFloatTypes, Create<Unary, kReciprocal>);
  add("Sqrt", kFloatTypes, Create<Unary, kSqrt>);
  add("Exp", kFloatTypes, Create<Unary, kExp>);
  add("Log", kFloatTypes, Create<Unary, kLog>);
  add("Erf", kFloatTypes, Create<Unary, kErf>);
  add("Sin", kFloatTypes, Create<Unary, kSin>);
  add("Cos", kFloatTypes, Create<Unary, kCos>);
  add("Tan", kFloatTypes, Create<Unary, kTan>);
  add("Asin", kFloatTypes, Create<Unary, kAsin>);
  add("Acos", kFloatTypes, Create<Unary, kAcos>);
  add("Atan", kFloatTypes, Create<Unary, kAtan>);
  add("Sinh", kFloatTypes, Create<Unary, kSinh>);
  add("Cosh", kFloatTypes, Create<Unary, kCosh>);
  add("Tanh", kFloatTypes, Create<Unary, kTanh>);
  add("Asinh", kFloatTypes, Create<Unary, kAsinh>);
  add("Acosh", kFloatTypes, Create<Unary, kAcosh>);
  add("Atanh", kFloatTypes, Create<Unary, kAtanh>);
  add("LeakyRelu", kFloatTypes, Create<Unary, kLeakyRelu>);
  add("ThresholdedRelu", kFloatTypes, Create<Unary, kThresholdedRelu>);
  add("Elu", kFloatTypes, Create<Unary, kElu>);
  add("Selu", kFloatTypes, Create<Unary, kSelu>);
  add("Celu", kFloatTypes, Create<Unary, kCelu>);
  add("Sigmoid", kFloatTypes, Create<Unary, kSigmoid>);
  add("HardSigmoid", kFloatTypes, Create<Unary, kHardSigmoid>);
  add("HardSwish", kFloatTypes, Create<Unary, kHardSwish>);
  add("Swish", kFloatTypes, Create<Unary, kSwish>);
  add("Gelu", kFloatTypes, Create<Unary, kGelu>);
  add("Softplus", kFloatTypes, Create<Unary, kSoftplus>);
  add("Softsign", kFloatTypes, Create<Unary, kSoftsign>);
  add("Mish", kFloatTypes, Create<Unary, kMish>);
  add("Not", {DataType::kBool}, Create<Unary, kNot>);
  add("BitwiseNot", kIntegerTypes, Create<Unary, kBitwiseNot>);
  add("IsNaN", kFloatTypes, Create<Unary, kIsNan>, Of(DataType::kBool));
  add("IsInf", kFloatTypes, Create<Unary, kIsInf>, Of(DataType::kBool));
}

void AddBinarySchemas(Schemas& schemas) {
  using enum Binary::Function;
  const auto add = [&](std::string_view name, TypeSet types, ElementwiseFactory create,
                       Operand output = kData) {
    schemas.push_back({.name = name,
                       .types = types,
                       .inputs = {kData, kData},
                       .outputs = {output},
                       .create = create});
  };
  add("Add", kNumberTypes, Create<Binary, kAdd>);
  add("Sub", kNumberTypes, Create<Binary, kSub>);
  add("Mul", kNumberTypes, Create<Binary, kMul>);
  add("Div", kNumberTypes, Create<Binary, kDiv>);
  add("Mod", kNumberTypes, Create<Binary, kMod>);
  add("PRelu", kNumberTypes, Create<Binary, kPRelu>);
  add("Equal", kFixedSizeTypes, Create<Binary, kEqual>, Of(DataType::kBool));
  add("Less", kNumberTypes, Create<Binary, kLess>, Of(DataType::kBool));
  add("LessOrEqual", kNumberTypes, Create<Binary, kLessOrEqual>, Of(DataType::kBool));
  add("Greater", kNumberTypes, Create<Binary, kGreater>, Of(DataType::kBool));
  add("GreaterOrEqual", kNumberTypes, Create<Binary, kGreaterOrEqual>, Of(DataType::kBool));
  add("And", {DataType::kBool}, Create<Binary, kAnd>);
  add("Or", {DataType::kBool}, Create<Binary, kOr>);
  add("Xor", {DataType::kBool}, Create<Binary, kXor>);
  add("BitwiseAnd", kIntegerTypes, Create<Binary, kAnd>);
  add("BitwiseOr", kIntegerTypes, Create<Binary, kOr>);
  add("BitwiseXor", kIntegerTypes, Create<Binary, kXor>);
  add("BitShift", kUnsignedTypes, Create<Binary, kShiftLeft>);
  schemas.push_back({.name = "Pow",
                     .types = kFloatTypes | kIndexTypes,
                     .inputs = {kData, Of(kNumberTypes)},
                     .create = Create<Binary, kPow>});

  const auto add_variadic = [&](std::string_view name, TypeSet types, ElementwiseFactory create) {
    schemas.push_back(
        {.name = name, .types = types, .inputs = {Variadic(kData)}, .create = create});
  };
  add_variadic("Sum", kFloatTypes, Create<Binary, kAdd>);
  add_variadic("Mean", kFloatTypes, Create<Binary, kMean>);
  add_variadic("Min", kNumberTypes, Create<Binary, kMin>);
  add_variadic("Max", kNumberTypes, Create<Binary, kMax>);
}

}  // namespace

Unary::Unary(Function function, AttributeReader& attributes) : function(function) {
  using enum Function;
  switch (function) {
    case kLeakyRelu:
      alpha = attributes.Get<float>("alpha", 0.01F);
      break;
    case kThresholdedRelu:
    case kElu:
    case kCelu:
    case kSwish:
      alpha = attributes.Get<float>("alpha", 1);
      break;
    case kSelu:
      alpha = attributes.Get<float>("alpha", 1.67326319F);
      beta = attributes.Get<float>("gamma", 1.05070102F);
      break;
    case kShrink:
      alpha = attributes.Get<float>("lambd", 0.5F);
      beta = attributes.Get<float>("bias", 0);
      break;
    case kHardSigmoid:
      alpha = attributes.Get<float>("alpha", 0.2F);
      beta = attributes.Get<float>("beta", 0.5F);
      break;
    case kGelu:
      this->function =
          attributes.Choice<Function>("approximate", {{"none", kGelu}, {"tanh", kGeluTanh}});
      break;
    case kIsInf:
      alpha = attributes.Flag("detect_negative", true) ? 1 : 0;
      beta = attributes.Flag("detect_positive", true) ? 1 : 0;
      break;
    default:
      break;
  }
}

absl::Status Unary::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

absl::Status Clip::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckOneElement("min", context, 1));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("max", context, 2));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

Binary::Binary(Function function, AttributeReader& attributes) : function(function) {
  using enum Function;
  if (function == kMod && attributes.Flag("fmod")) this->function = kFmod;
  if (function == kShiftLeft) {
    attributes.Require<std::string>("direction");
    this->function =
        attributes.Choice<Function>("direction", {{"LEFT", kShiftLeft}, {"RIGHT", kShiftRight}});
  }
}

absl::Status Binary::InferShapes(ShapeContext& context) const {
  if (function == Function::kPRelu) {
    SENNIT_RETURN_IF_ERROR(CheckBroadcastsTo("the slope", context.dims(1), context.dims(0)));
    context.SetDims(0, context.dims(0));
    return absl::OkStatus();
  }
  SENNIT_RETURN_IF_ERROR(BroadcastAllInputs(context));
  CarryArithmetic(function, context);
  return absl::OkStatus();
}

absl::Status Where::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(BroadcastAllInputs(context));
  // PyTorch's `expand` replaces each -1 in its shape this way.
  const std::optional<Dims> condition = CarriedValues(context, 0);
  const std::optional<Dims> x = CarriedValues(context, 1);
  const std::optional<Dims> y = CarriedValues(context, 2);
  if (!condition || !x || !y) return absl::OkStatus();
  Dims values(Product(*context.output(0).dims).number());
  for (size_t i = 0; i < values.size(); ++i) {
    const Dim flag = (*condition)[i % condition->size()];
    values[i] = Decide(flag == 1, (*x)[i % x->size()], flag == 0, (*y)[i % y->size()]);
  }
  context.SetValues(std::move(values));
  return absl::OkStatus();
}

Cast::Cast(bool like, AttributeReader& attributes) {
  // These concern 8-bit floats alone.
  attributes.Ignore("saturate");
  attributes.Ignore("round_mode");
  if (like) return;
  to = attributes.FindType("to");
  if (!to) attributes.Fail(Invalid("expected an element type in attribute 'to', got none"));
  if (to == DataType::kBytes)
    attributes.Fail(Unsupported("expected a cast to a number or BOOL, got BYTES"));
}

absl::Status Cast::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  if (auto values = CarriedValues(context, 0)) context.SetValues(*std::move(values));
  return absl::OkStatus();
}

DataType Cast::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return to ? *to : context.type(1);
}

void AddElementwiseSchemas(Schemas& schemas) {
  AddUnarySchemas(schemas);
  AddBinarySchemas(schemas);
  schemas.push_back({.name = "Clip",
                     .types = kNumberTypes,
                     .inputs = {kData, Optional(kData), Optional(kData)},
                     .create = Create<Clip>});
  schemas.push_back({.name = "Where",
                     .types = kFixedSizeTypes,
                     .inputs = {Of(DataType::kBool), kData, kData},
                     .create = Create<Where>});
  schemas.push_back({.name = "Cast",
                     .types = kFixedSizeTypes,
                     .outputs = {Of(kFixedSizeTypes)},
                     .create = Create<Cast, false>});
  schemas.push_back({.name = "CastLike",
                     .types = kFixedSizeTypes,
                     .inputs = {kData, Of(kFixedSizeTypes)},
                     .outputs = {Of(kFixedSizeTypes)},
                     .create = Create<Cast, true>});
}

}  // namespace sennit::ops
