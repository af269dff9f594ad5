#include <cmath>

#include "graph/ops/normalisation.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FoldBatchNorm(Rewriter& rewriter, const Node& node) {
  using Norm = ops::BatchNormalization;
  const auto* norm = node.as<Norm>();
  if (norm == nullptr || norm->training) return;
  const auto conv = ConstantConvolution::Find(rewriter, node.inputs[Norm::kInput]);
  if (!conv) return;
  const auto parameter = [&](Norm::Input index) {
    return PerChannel(rewriter.constant(node.inputs[index]), 1, 0, conv->channels());
  };
  auto scale = parameter(Norm::kScale);
  auto shift = parameter(Norm::kBias);
  const auto mean = parameter(Norm::kMean);
  const auto variance = parameter(Norm::kVariance);
  if (!scale || !shift || !mean || !variance) return;
  for (size_t i = 0; i < scale->size(); ++i) {
    (*scale)[i] /= std::sqrt((*variance)[i] + norm->epsilon);
    (*shift)[i] -= (*mean)[i] * (*scale)[i];
  }
  conv->Absorb(rewriter, *scale, *shift);
}

}  // namespace sennit::passes
