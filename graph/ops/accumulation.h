// Running totals, and losses totalled over a batch.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// CumSum and CumProd. Inputs data and the axis.
struct Cumulative final : Operator {
  Cumulative(bool product, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  bool product;
  // A total leaves out the element at its own position.
  bool exclusive;
  bool reverse;
};

// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which first takes the log-softmax of the
// scores and has it as an optional second output. Scores are [N, C, ...] and labels [N, ...].
struct ClassLoss final : Operator {
  enum Input : uint8_t { kScores, kLabels, kWeights };
  enum class Reduction : uint8_t { kMean, kSum, kNone };

  ClassLoss(bool softmax, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  bool softmax;
  Reduction reduction;
  std::optional<int64_t> ignored_label;
};

}  // namespace sennit::ops
