#include "graph/ops/normalisation.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

BatchNormalization::BatchNormalization(AttributeReader& attributes)
    : epsilon(attributes.Get<float>("epsilon", 1e-5F)),
      training(attributes.Flag("training_mode")),
      momentum(attributes.Get<float>("momentum", 0.9F)) {}

absl::Status BatchNormalization::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", input, 1));
  const Dims channels = {input.size() > 1 ? input[1] : Dim(1)};
  SENNIT_RETURN_IF_ERROR(CheckDims("a scale", context, kScale, channels));
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, channels));
  SENNIT_RETURN_IF_ERROR(CheckDims("a mean", context, kMean, channels));
  SENNIT_RETURN_IF_ERROR(CheckDims("a variance", context, kVariance, channels));
  if (!training && context.output_count() > 1) {
    return Invalid("expected one output without 'training_mode', got %d", context.output_count());
  }
  context.SetDims(kOutput, input);
  context.SetDims(kRunningMean, channels);
  context.SetDims(kRunningVariance, channels);
  return absl::OkStatus();
}

DataType BatchNormalization::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return context.type(kMean);
}

Lrn::Lrn(AttributeReader& attributes)
    : size(attributes.Require<int64_t>("size")),
      alpha(attributes.Get<float>("alpha", 1e-4F)),
      beta(attributes.Get<float>("beta", 0.75F)),
      bias(attributes.Get<float>("bias", 1)) {
  if (size < 1 || size > kMaxElements) {
    attributes.Fail(Invalid("expected 'size' in [1, %d], got %d", kMaxElements, size));
  }
}

absl::Status Lrn::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", context.dims(0), 2));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

Softmax::Softmax(Kind kind, AttributeReader& attributes)
    : kind(kind), axis(attributes.Get<int64_t>("axis", -1)) {}

absl::Status Softmax::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckAxis(axis, context.rank(0)).status());
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

void AddNormalisationSchemas(Schemas& schemas) {
  constexpr Operand kPerChannel = Of(kFloatTypes);
  schemas.push_back({.name = "BatchNormalization",
                     .types = kFloatTypes,
                     .inputs = {kData, kPerChannel, kPerChannel, kPerChannel, kPerChannel},
                     .outputs = {kData, Optional(kPerChannel), Optional(kPerChannel)},
                     .create = Create<BatchNormalization>});
  const auto add = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name, .types = kFloatTypes, .create = create});
  };
  add("LRN", Create<Lrn>);
  add("Softmax", Create<Softmax, Softmax::Kind::kSoftmax>);
  add("LogSoftmax", Create<Softmax, Softmax::Kind::kLogSoftmax>);
  add("Hardmax", Create<Softmax, Softmax::Kind::kHardmax>);
}

}  // namespace sennit::ops
