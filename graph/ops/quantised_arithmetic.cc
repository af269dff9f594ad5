#include "graph/ops/quantised_arithmetic.h"

#include <algorithm>
#include <array>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// The dimensions that the float operator `product` gives for the input and the weights.
absl::StatusOr<Dims> SumDims(const Operator& product, const ShapeContext& context) {
  using enum QuantisedProduct::Input;
  const std::array inputs = {&context.info(kInput), &context.info(kWeights)};
  TensorInfo sums;
  ShapeContext operands(inputs, {&sums, 1});
  SENNIT_RETURN_IF_ERROR(product.InferShapes(operands));
  return *sums.dims;
}

absl::Status CheckOperandType(std::string_view what, const ShapeContext& context, size_t input,
                              DataType expected) {
  if (!context.has(input) || context.type(input) == expected) return absl::OkStatus();
  return Invalid("expected %s of type %s, got %s", what, ToString(expected),
                 ToString(context.type(input)));
}

// Checks all that convolutions and matrix products have in common.
absl::Status CheckProductEnding(const ShapeContext& context, Dim channels) {
  using enum QuantisedProduct::Input;
  SENNIT_RETURN_IF_ERROR(
      CheckOperandType("a weight zero point", context, kWeightZeroPoint, context.type(kWeights)));
  if (context.has(kOutputScale) != context.has(kOutputZeroPoint)) {
    return Invalid("expected both or neither of the output's scale and zero point");
  }
  SENNIT_RETURN_IF_ERROR(CheckOneElement("an output scale", context, kOutputScale));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("an output zero point", context, kOutputZeroPoint));
  const DataType bias = context.has(kOutputScale) ? DataType::kInt32 : context.output(0).type;
  SENNIT_RETURN_IF_ERROR(CheckOperandType("a bias", context, kBias, bias));
  return CheckDims("a bias", context, kBias, {channels});
}

bool HasSeveralElements(const ShapeContext& context, size_t input) {
  return context.has(input) && Conflict(Product(context.dims(input)), 1);
}

// `lines` are the dimensions of a matrix operand, with 1 in place of its inner extent.
absl::Status CheckPerLine(std::string_view what, const ShapeContext& context, size_t input,
                          const Dims& lines, Dim count) {
  if (!HasSeveralElements(context, input)) return absl::OkStatus();
  if (context.rank(input) == 1) return CheckDims(what, context, input, {count});
  return CheckBroadcastsTo(what, context.dims(input), lines);
}

}  // namespace

OutputBounds::OutputBounds(AttributeReader& attributes)
    : low(attributes.Find<int64_t>("output_min")), high(attributes.Find<int64_t>("output_max")) {}

IntegerRange OutputBounds::For(DataType type) const {
  const IntegerRange all = IntegerRange::Of(type);
  return {std::clamp(low.value_or(all.low), all.low, all.high),
          std::clamp(high.value_or(all.high), all.low, all.high)};
}

DataType QuantisedProduct::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return context.type(context.has(kOutputZeroPoint) ? kOutputZeroPoint : kInputScale);
}

QuantisedConv::QuantisedConv(bool scaled, AttributeReader& attributes) : conv(false, attributes) {
  if (scaled) bounds = OutputBounds(attributes);
}

absl::Status QuantisedConv::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(Dims output, SumDims(conv, context));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("an input scale", context, kInputScale));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("an input zero point", context, kInputZeroPoint));
  for (const Input input : {kWeightScale, kWeightZeroPoint}) {
    if (!HasSeveralElements(context, input)) continue;
    SENNIT_RETURN_IF_ERROR(CheckDims("a weight scale or zero point", context, input, {output[1]}));
  }
  SENNIT_RETURN_IF_ERROR(CheckProductEnding(context, output[1]));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double QuantisedConv::Flops(const ShapeContext& context) const { return conv.Flops(context); }

QuantisedMatMul::QuantisedMatMul(bool scaled, AttributeReader& attributes)
    : matmul(false, attributes) {
  if (!scaled) return;
  bounds = OutputBounds(attributes);
  matmul.transpose_b = attributes.Flag("transB");
}

absl::Status QuantisedMatMul::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(Dims output, SumDims(matmul, context));
  Dims rows = context.dims(kInput);
  rows.back() = 1;
  const Dim row_count = rows.size() > 1 ? rows[rows.size() - 2] : Dim(1);
  Dims columns = context.dims(kWeights);
  columns.back() = columns.size() > 1 ? output.back() : Dim(1);
  if (columns.size() > 1) columns[columns.size() - 2] = 1;
  for (const Input input : {kInputScale, kInputZeroPoint}) {
    SENNIT_RETURN_IF_ERROR(
        CheckPerLine("a scale or zero point for A", context, input, rows, row_count));
  }
  for (const Input input : {kWeightScale, kWeightZeroPoint}) {
    SENNIT_RETURN_IF_ERROR(
        CheckPerLine("a scale or zero point for B", context, input, columns, columns.back()));
  }
  SENNIT_RETURN_IF_ERROR(CheckProductEnding(context, columns.back()));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double QuantisedMatMul::Flops(const ShapeContext& context) const { return matmul.Flops(context); }

absl::Status QuantisedAdd::InferShapes(ShapeContext& context) const {
  for (const Input input :
       {kAScale, kAZeroPoint, kBScale, kBZeroPoint, kOutputScale, kOutputZeroPoint}) {
    SENNIT_RETURN_IF_ERROR(CheckOneElement("a scale or zero point", context, input));
  }
  SENNIT_ASSIGN_OR_RETURN(Dims output, Broadcast(context.dims(kA), context.dims(kB)));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

void AddQuantisedArithmeticSchemas(Schemas& schemas) {
  constexpr Operand kBytewide = Of(kInt8Types);
  const auto add_integer = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .types = kInt8Types,
                       .inputs = {kData, kBytewide, Optional(kData), Optional(kBytewide)},
                       .outputs = {Of(DataType::kInt32)},
                       .create = create});
  };
  add_integer("ConvInteger", Create<QuantisedConv, false>);
  add_integer("MatMulInteger", Create<QuantisedMatMul, false>);

  const auto add_scaled = [&](std::string_view name, auto create) {
    constexpr Operand kScale = Of(kFloatTypes);
    schemas.push_back({.name = name,
                       .types = kInt8Types,
                       .inputs = {kData, kBytewide, Optional(kData), Optional(kBytewide), kScale,
                                  kScale, Optional(Of(kFloatTypes | TypeSet{DataType::kInt32})),
                                  Optional(kScale), Optional(kBytewide)},
                       .outputs = {Of(kFloatTypes | kInt8Types)},
                       .create = create});
  };
  add_scaled(kQuantisedConv, Create<QuantisedConv, true>);
  add_scaled(kQuantisedMatMul, Create<QuantisedMatMul, true>);

  constexpr Operand kFloat = Of(DataType::kFloat32);
  schemas.push_back({.name = kQuantisedAdd,
                     .types = kInt8Types,
                     .inputs = {kData, kFloat, kData, kData, kFloat, kData, kFloat, kData},
                     .create = Create<QuantisedAdd>});
}

}  // namespace sennit::ops
