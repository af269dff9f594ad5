#include "graph/ops/selection.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// Makes output 0 an unknown number of the slices of input 0, and returns how many there are.
absl::StatusOr<Dim> SelectSlices(std::optional<int64_t> axis, ShapeContext& context) {
  Dims dims = axis ? context.dims(0) : Dims{Product(context.dims(0))};
  SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis.value_or(0), dims.size()));
  const Dim count = std::exchange(dims[index], Dim());
  context.SetDims(0, std::move(dims));
  return count;
}

}  // namespace

TopK::TopK(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis", -1)), largest(attributes.Flag("largest", true)) {
  attributes.Ignore("sorted");
}

absl::Status TopK::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis, dims.size()));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("K", context, 1));
  const Dim k = context.values(1).value_or(Dims(1)).front();
  if (k.is_number() &&
      (k.number() < 0 || (dims[index].is_number() && k.number() > dims[index].number()))) {
    return Invalid("expected K from 0 to the extent of axis %d of %s, got %d", index,
                   ToString(dims), k.number());
  }
  dims[index] = k;
  context.SetDims(0, dims);
  context.SetDims(1, dims);
  return absl::OkStatus();
}

absl::Status NonZero::InferShapes(ShapeContext& context) const {
  context.SetDims(0, {Dim(std::ssize(context.dims(0))), Dim()});
  return absl::OkStatus();
}

Compress::Compress(AttributeReader& attributes) : axis(attributes.Find<int64_t>("axis")) {}

absl::Status Compress::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckRank("the condition", context.dims(1), 1));
  return SelectSlices(axis, context).status();
}

Unique::Unique(AttributeReader& attributes)
    : axis(attributes.Find<int64_t>("axis")), sorted(attributes.Flag("sorted", true)) {}

absl::Status Unique::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const Dim count, SelectSlices(axis, context));
  context.SetDims(kFirstIndices, Dims(1));
  context.SetDims(kInverseIndices, {count});
  context.SetDims(kCounts, Dims(1));
  return absl::OkStatus();
}

void AddSelectionSchemas(Schemas& schemas) {
  constexpr Operand kPositions = Of(DataType::kInt64);
  schemas.push_back({.name = "TopK",
                     .types = kNumberTypes,
                     .inputs = {kData, DecidesShape(Of(DataType::kInt64))},
                     .outputs = {kData, kPositions},
                     .create = Create<TopK>});
  schemas.push_back({.name = "NonZero",
                     .types = kFixedSizeTypes,
                     .outputs = {kPositions},
                     .kind = OperatorKind::kDataDependent,
                     .create = Create<NonZero>});
  schemas.push_back({.name = "Compress",
                     .types = kFixedSizeTypes,
                     .inputs = {kData, Of(DataType::kBool)},
                     .kind = OperatorKind::kDataDependent,
                     .create = Create<Compress>});
  schemas.push_back(
      {.name = "Unique",
       .types = kFixedSizeTypes,
       .outputs = {kData, Optional(kPositions), Optional(kPositions), Optional(kPositions)},
       .kind = OperatorKind::kDataDependent,
       .create = Create<Unique>});
}

}  // namespace sennit::ops
