#include "graph/ops/reduction.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

Dims ReducedDims(const Dims& input, const std::vector<bool>& reduced, bool keep_dims) {
  Dims output;
  for (size_t i = 0; i < input.size(); ++i) {
    if (!reduced[i] || keep_dims) output.push_back(reduced[i] ? Dim(1) : input[i]);
  }
  return output;
}

}  // namespace

Reduce::Reduce(Function function, AttributeReader& attributes)
    : function(function),
      keep_dims(attributes.Flag("keepdims", true)),
      noop_with_empty_axes(attributes.Flag("noop_with_empty_axes")) {}

absl::Status Reduce::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(0);
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> axes, ListInput("axes", context, 1));
  if (axes) {
    SENNIT_RETURN_IF_ERROR(CheckAxes(*axes, input.size()).status());
    context.SetDims(0, ReducedDims(input, ReducedAxes(input.size(), *axes), keep_dims));
  } else if (keep_dims) {
    context.SetDims(0, Dims(input.size()));
  }
  return absl::OkStatus();
}

double Reduce::Flops(const ShapeContext& context) const { return Volume(context.dims(0)); }

std::vector<bool> Reduce::ReducedAxes(size_t rank, const Ints& axes) const {
  std::vector<bool> reduced(rank, axes.empty() && !noop_with_empty_axes);
  for (const int64_t axis : axes) reduced[AxisIndex(axis, rank)] = true;
  return reduced;
}

ArgExtreme::ArgExtreme(bool largest, AttributeReader& attributes)
    : largest(largest),
      axis(attributes.Get<int64_t>("axis")),
      keep_dims(attributes.Flag("keepdims", true)),
      select_last_index(attributes.Flag("select_last_index")) {}

absl::Status ArgExtreme::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(0);
  SENNIT_ASSIGN_OR_RETURN(const size_t index, CheckAxis(axis, input.size()));
  if (input[index] == 0) {
    return Invalid("expected elements along axis %d, got shape %s", index, ToString(input));
  }
  std::vector<bool> reduced(input.size());
  reduced[index] = true;
  context.SetDims(0, ReducedDims(input, reduced, keep_dims));
  return absl::OkStatus();
}

double ArgExtreme::Flops(const ShapeContext& context) const { return Volume(context.dims(0)); }

void AddReductionSchemas(Schemas& schemas) {
  using enum Reduce::Function;
  const auto add = [&](std::string_view name, TypeSet types, auto create) {
    schemas.push_back({.name = name,
                       .types = types,
                       .inputs = {kData, Optional(DecidesShape(Of(DataType::kInt64)))},
                       .create = create});
  };
  add("ReduceSum", kNumberTypes, Create<Reduce, kSum>);
  add("ReduceMean", kNumberTypes, Create<Reduce, kMean>);
  add("ReduceProd", kNumberTypes, Create<Reduce, kProd>);
  add("ReduceMin", kFixedSizeTypes, Create<Reduce, kMin>);
  add("ReduceMax", kFixedSizeTypes, Create<Reduce, kMax>);
  add("ReduceL1", kNumberTypes, Create<Reduce, kL1>);
  add("ReduceL2", kNumberTypes, Create<Reduce, kL2>);
  add("ReduceSumSquare", kNumberTypes, Create<Reduce, kSumSquare>);
  add("ReduceLogSum", kNumberTypes, Create<Reduce, kLogSum>);
  add("ReduceLogSumExp", kNumberTypes, Create<Reduce, kLogSumExp>);
  schemas.push_back({.name = "ArgMax",
                     .types = kNumberTypes,
                     .outputs = {Of(DataType::kInt64)},
                     .create = Create<ArgExtreme, true>});
  schemas.push_back({.name = "ArgMin",
                     .types = kNumberTypes,
                     .outputs = {Of(DataType::kInt64)},
                     .create = Create<ArgExtreme, false>});
}

}  // namespace sennit::ops
