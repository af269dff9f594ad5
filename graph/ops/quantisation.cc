#include "graph/ops/quantisation.h"

#include <cmath>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

absl::Status CheckScaleDims(const LinearQuantisation& op, const ShapeContext& context) {
  const Dims& input = context.dims(LinearQuantisation::kInput);
  const Dims& scale = context.dims(LinearQuantisation::kScale);
  if (scale.size() <= 1 && !Conflict(Product(scale), 1)) return absl::OkStatus();
  SENNIT_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(op.axis, input.size()));
  Dims expected = {input[axis]};
  if (op.block_size > 0) {
    expected = input;
    expected[axis] =
        input[axis].is_number()
            ? Dim(static_cast<int64_t>(StepCount(0, input[axis].number(), op.block_size)))
            : Dim();
  }
  return CheckDims("a scale", context, LinearQuantisation::kScale, expected);
}

}  // namespace

IntegerRange IntegerRange::Of(DataType type) {
  const int64_t count = int64_t{1} << (8 * ElementSize(type));
  const int64_t low = kSignedTypes.contains(type) ? -count / 2 : 0;
  return {low, low + count - 1};
}

int64_t IntegerRange::Quantise(double steps, int64_t zero_point) const {
  const double shifted = std::rint(steps) + static_cast<double>(zero_point);
  const double raised = shifted > static_cast<double>(low) ? shifted : static_cast<double>(low);
  return raised < static_cast<double>(high) ? static_cast<int64_t>(raised) : high;
}

LinearQuantisation::LinearQuantisation(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis", 1)), block_size(attributes.Get<int64_t>("block_size")) {
  if (block_size < 0) {
    attributes.Fail(Invalid("expected 'block_size' of 0 or more, got %d", block_size));
  }
  if (attributes.Flag("output_dtype")) output_type = attributes.FindType("output_dtype");
}

absl::Status LinearQuantisation::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckScaleDims(*this, context));
  if (context.has(kZeroPoint)) {
    // Files mix the shapes [] and [1].
    if (Conflict(Product(context.dims(kScale)), 1) ||
        Conflict(Product(context.dims(kZeroPoint)), 1)) {
      SENNIT_RETURN_IF_ERROR(CheckDims("a zero point", context, kZeroPoint, context.dims(kScale)));
    }
    const DataType integers =
        kIntegerTypes.contains(context.output(0).type) ? context.output(0).type : context.type(0);
    if (context.type(kZeroPoint) != integers) {
      return Invalid("expected a zero point of type %s, got %s", ToString(integers),
                     ToString(context.type(kZeroPoint)));
    }
  }
  context.SetDims(0, context.dims(kInput));
  return absl::OkStatus();
}

Quantize::Quantize(AttributeReader& attributes) : LinearQuantisation(attributes) {
  // It concerns 8-bit floats only.
  attributes.Ignore("saturate");
  if (attributes.Flag("precision")) precision = attributes.FindType("precision");
  if (precision && !kFloatTypes.contains(*precision)) {
    attributes.Fail(Invalid("expected a float type as 'precision', got %s", ToString(*precision)));
  }
}

DataType Quantize::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return output_type.value_or(context.has(kZeroPoint) ? context.type(kZeroPoint)
                                                      : DataType::kUint8);
}

DataType Dequantize::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return output_type.value_or(context.type(kScale));
}

absl::Status DynamicQuantize::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  context.SetDims(1, {});
  context.SetDims(2, {});
  return absl::OkStatus();
}

void AddQuantisationSchemas(Schemas& schemas) {
  using enum DataType;
  constexpr TypeSet kReals{kFloat32, kFloat16, kBfloat16};
  constexpr TypeSet kRealsOrInt32 = kReals | TypeSet{kInt32};
  constexpr TypeSet kIntegers = kInt8Types | TypeSet{kInt16, kUint16, kInt32};
  schemas.push_back({.name = "QuantizeLinear",
                     .types = kRealsOrInt32,
                     .inputs = {kData, Of(kRealsOrInt32), Optional(Of(kIntegers))},
                     .outputs = {Of(kIntegers)},
                     .create = Create<Quantize>});
  schemas.push_back({.name = "DequantizeLinear",
                     .types = kIntegers,
                     .inputs = {kData, Of(kReals), Optional(kData)},
                     .outputs = {Of(kReals)},
                     .create = Create<Dequantize>});
  schemas.push_back({.name = "DynamicQuantizeLinear",
                     .types = {kFloat32},
                     .outputs = {Of(kUint8), kData, Of(kUint8)},
                     .create = Create<DynamicQuantize>});
}

}  // namespace sennit::ops
