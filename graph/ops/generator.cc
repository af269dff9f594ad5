#include "graph/ops/generator.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// The steps from `start` to `limit`, rounded up. A double holds every length that is allowed.
double RangeLength(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  if (kFloatTypes.contains(start.type())) {
    return std::ceil((ToVector<double>(limit)[0] - ToVector<double>(start)[0]) /
                     ToVector<double>(delta)[0]);
  }
  return static_cast<double>(StepCount(ToVector<int64_t>(start)[0], ToVector<int64_t>(limit)[0],
                                       ToVector<int64_t>(delta)[0]));
}

// The limit, if the range counts up from zero in ones and the limit is a size.
Dim SymbolicRangeLength(const ShapeContext& context) {
  const std::optional<Dims> limit = CarriedValues(context, 1);
  const bool counts_up =
      CarriedValues(context, 0) == Dims{Dim(0)} && CarriedValues(context, 2) == Dims{Dim(1)};
  return counts_up && limit && limit->front().symbol() ? limit->front() : Dim();
}

}  // namespace

ConstantOfShape::ConstantOfShape(AttributeReader& attributes)
    : value(attributes.Get<Tensor>("value", Tensor::Scalar(0.0F))) {
  if (value.element_count() != 1 || !kFixedSizeTypes.contains(value.type())) {
    attributes.Fail(Invalid("expected 'value' to be one number or BOOL, got %s %s",
                            ToString(value.type()), ToString(value.shape())));
  }
}

absl::Status ConstantOfShape::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(std::optional<Dims> dims, ShapeInput(context, 0));
  if (!dims) return absl::OkStatus();
  const Dim count = dims->size() == 1 ? dims->front() : Dim();
  context.SetDims(0, *std::move(dims));
  if (count.is_number() && count.number() <= kMaxCarriedValues) {
    context.SetValues(Dims(count.number(), Dim(ToVector<int64_t>(value)[0])));
  }
  return absl::OkStatus();
}

DataType ConstantOfShape::OutputType(size_t /*output*/, const ShapeContext& /*context*/) const {
  return value.type();
}

// Elements are computed in the widest type, which satisfies any `stash_type`.
Range::Range(AttributeReader& attributes) { attributes.Ignore("stash_type"); }

absl::Status Range::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckOneElement("start", context, 0));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("limit", context, 1));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("delta", context, 2));
  const Tensor& delta = context.constant(2);
  if (delta && ToVector<double>(delta)[0] == 0) return Invalid("expected a delta other than 0");
  if (!context.constant(0) || !context.constant(1) || !delta) {
    context.SetDims(0, {SymbolicRangeLength(context)});
    return absl::OkStatus();
  }
  const double length = RangeLength(context.constant(0), context.constant(1), delta);
  if (std::isnan(length) || length > static_cast<double>(kMaxElements)) {
    return Invalid("expected a range of %d elements at most, got %g", kMaxElements, length);
  }
  context.SetDims(0, {Dim(static_cast<int64_t>(std::max(length, 0.0)))});
  return absl::OkStatus();
}

void AddGeneratorSchemas(Schemas& schemas) {
  schemas.push_back({.name = "ConstantOfShape",
                     .inputs = {DecidesShape(Of(DataType::kInt64))},
                     .outputs = {Of(kFixedSizeTypes)},
                     .create = Create<ConstantOfShape>});
  schemas.push_back({.name = "Range",
                     .types = kFloatTypes | kIndexTypes | TypeSet{DataType::kInt16},
                     .inputs = {DecidesShape(kData), DecidesShape(kData), DecidesShape(kData)},
                     .create = Create<Range>});
}

}  // namespace sennit::ops
