// Normalisations that take their statistics from the input itself.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// LayerNormalization: y = (x - mean) / sqrt(variance + epsilon) * scale + bias, over all the axes
// from `axis` on. The scale and the optional bias broadcast to x.
// RMSNormalization takes the mean as 0, and has no bias and one output, of the scale's type.
struct LayerNormalization final : Operator {
  enum Input : uint8_t { kInput, kScale, kBias };
  enum Output : uint8_t { kOutput, kMean, kInverseDeviation };

  LayerNormalization(bool centred, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  // False for RMSNormalization.
  bool centred;
  int64_t axis;
  float epsilon;
  DataType statistics_type;
};

// GroupNormalization and InstanceNormalization: the statistics are per image and group of channels,
// the scale and bias per channel.
struct GroupNormalization final : Operator {
  enum Input : uint8_t { kInput, kScale, kBias };

  GroupNormalization(bool per_channel, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Empty for InstanceNormalization, where each channel is a group.
  std::optional<int64_t> groups;
  float epsilon;
};

// y = x / its L1 or L2 norm along one axis, or 0 where that is 0.
struct LpNormalization final : Operator {
  explicit LpNormalization(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  int64_t p;
};

// y = (x - mean) / (deviation + kEpsilon).
struct MeanVarianceNormalization final : Operator {
  static constexpr double kEpsilon = 1e-9;

  explicit MeanVarianceNormalization(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Empty: all of them.
  Ints axes;
};

}  // namespace sennit::ops
