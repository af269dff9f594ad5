#include "graph/ops/standardisation.h"

#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

LayerNormalization::LayerNormalization(bool centred, AttributeReader& attributes)
    : centred(centred),
      axis(attributes.Get<int64_t>("axis", -1)),
      epsilon(attributes.Get<float>("epsilon", 1e-5F)),
      statistics_type(attributes.FindType("stash_type").value_or(DataType::kFloat32)) {}

absl::Status LayerNormalization::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_ASSIGN_OR_RETURN(const size_t first, CheckAxis(axis, input.size()));
  SENNIT_RETURN_IF_ERROR(CheckBroadcastsTo("a scale", context.dims(kScale), input));
  if (context.has(kBias)) {
    SENNIT_RETURN_IF_ERROR(CheckBroadcastsTo("a bias", context.dims(kBias), input));
  }
  Dims statistics = input;
  std::fill(statistics.begin() + first, statistics.end(), Dim(1));
  context.SetDims(kOutput, input);
  context.SetDims(kMean, statistics);
  context.SetDims(kInverseDeviation, statistics);
  return absl::OkStatus();
}

DataType LayerNormalization::OutputType(size_t output, const ShapeContext& context) const {
  return output == kOutput ? context.type(kScale) : statistics_type;
}

GroupNormalization::GroupNormalization(bool per_channel, AttributeReader& attributes)
    : epsilon(attributes.Get<float>("epsilon", 1e-5F)) {
  if (per_channel) return;
  attributes.Ignore("stash_type");
  groups = attributes.Require<int64_t>("num_groups");
  if (*groups < 1) attributes.Fail(Invalid("expected a positive 'num_groups', got %d", *groups));
}

absl::Status GroupNormalization::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", input, 2));
  const Dim channels = input[1];
  if (groups && channels.is_number() && channels.number() % *groups != 0) {
    return Invalid("expected channels that divide into %d groups, got %d", *groups,
                   channels.number());
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("a scale", context, kScale, {channels}));
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, {channels}));
  context.SetDims(0, input);
  return absl::OkStatus();
}

LpNormalization::LpNormalization(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis", -1)), p(attributes.Get<int64_t>("p", 2)) {
  if (p != 1 && p != 2) attributes.Fail(Invalid("expected 'p' to be 1 or 2, got %d", p));
}

absl::Status LpNormalization::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckAxis(axis, context.rank(0)).status());
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

MeanVarianceNormalization::MeanVarianceNormalization(AttributeReader& attributes)
    : axes(attributes.Get<Ints>("axes", {0, 2, 3})) {}

absl::Status MeanVarianceNormalization::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckAxes(axes, context.rank(0)).status());
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

void AddStandardisationSchemas(Schemas& schemas) {
  constexpr Operand kAnyFloat = Of(kFloatTypes);
  schemas.push_back({.name = "LayerNormalization",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kData)},
                     .outputs = {kData, Optional(kAnyFloat), Optional(kAnyFloat)},
                     .create = Create<LayerNormalization, true>});
  schemas.push_back({.name = "RMSNormalization",
                     .types = kFloatTypes,
                     .inputs = {kData, kAnyFloat},
                     .outputs = {kAnyFloat},
                     .create = Create<LayerNormalization, false>});
  const auto add = [&](std::string_view name, size_t input_count, auto create) {
    schemas.push_back({.name = name,
                       .types = kFloatTypes,
                       .inputs = std::vector(input_count, kData),
                       .create = create});
  };
  add("GroupNormalization", 3, Create<GroupNormalization, false>);
  add("InstanceNormalization", 3, Create<GroupNormalization, true>);
  add("LpNormalization", 1, Create<LpNormalization>);
  add("MeanVarianceNormalization", 1, Create<MeanVarianceNormalization>);
}

}  // namespace sennit::ops
