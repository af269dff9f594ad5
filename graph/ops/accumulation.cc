#include "graph/ops/accumulation.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {

Cumulative::Cumulative(bool product, AttributeReader& attributes)
    : product(product),
      exclusive(attributes.Flag("exclusive")),
      reverse(attributes.Flag("reverse")) {}

absl::Status Cumulative::InferShapes(ShapeContext& context) const {
  context.SetDims(0, context.dims(0));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("the axis", context, 1));
  const std::optional<Ints> axis = context.numbers(1);
  return CheckAxis(axis ? axis->front() : 0, context.rank(0)).status();
}

ClassLoss::ClassLoss(bool softmax, AttributeReader& attributes)
    : softmax(softmax),
      reduction(attributes.Choice<Reduction>(
          "reduction",
          {{"mean", Reduction::kMean}, {"sum", Reduction::kSum}, {"none", Reduction::kNone}})),
      ignored_label(attributes.Find<int64_t>("ignore_index")) {}

absl::Status ClassLoss::InferShapes(ShapeContext& context) const {
  const Dims& scores = context.dims(kScores);
  SENNIT_RETURN_IF_ERROR(CheckMinRank("scores", scores, 2));
  Dims samples = scores;
  samples.erase(samples.begin() + 1);
  SENNIT_RETURN_IF_ERROR(CheckDims("labels", context, kLabels, samples));
  SENNIT_RETURN_IF_ERROR(CheckDims("weights", context, kWeights, {scores[1]}));
  context.SetDims(0, reduction == Reduction::kNone ? samples : Dims());
  context.SetDims(1, scores);
  return absl::OkStatus();
}

void AddAccumulationSchemas(Schemas& schemas) {
  const auto add_total = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .types = kNumberTypes,
                       .inputs = {kData, Of(kIndexTypes)},
                       .create = create});
  };
  add_total("CumSum", Create<Cumulative, false>);
  add_total("CumProd", Create<Cumulative, true>);
  const auto add_loss = [&](std::string_view name, std::vector<Operand> outputs,
                            decltype(OperatorSchema::create) create) {
    schemas.push_back({.name = name,
                       .types = kFloatTypes,
                       .inputs = {kData, Of(kIndexTypes), Optional(kData)},
                       .outputs = std::move(outputs),
                       .create = create});
  };
  add_loss("NegativeLogLikelihoodLoss", {kData}, Create<ClassLoss, false>);
  add_loss("SoftmaxCrossEntropyLoss", {kData, Optional(kData)}, Create<ClassLoss, true>);
}

}  // namespace sennit::ops
