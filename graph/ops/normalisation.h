// Operators that rescale elements by statistics.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias, along axis 1.
struct BatchNormalization final : Operator {
  enum Input : uint8_t { kInput, kScale, kBias, kMean, kVariance };
  enum Output : uint8_t { kOutput, kRunningMean, kRunningVariance };

  explicit BatchNormalization(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  float epsilon;
  // Uses the batch's own statistics. The given ones, weighted by `momentum`, are only blended with
  // those into the optional outputs.
  bool training;
  float momentum;
};

// y = x / (bias + alpha / size * the sum of squares over `size` neighbouring channels) ^ beta.
struct Lrn final : Operator {
  explicit Lrn(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t size;
  float alpha;
  float beta;
  float bias;
};

// Softmax, LogSoftmax and Hardmax, along one axis.
struct Softmax final : Operator {
  enum class Kind : uint8_t { kSoftmax, kLogSoftmax, kHardmax };

  Softmax(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  Kind kind;
  // May be negative, like every stated axis: see `AxisIndex` in graph/ops/axes.h.
  int64_t axis;
};

}  // namespace sennit::ops
