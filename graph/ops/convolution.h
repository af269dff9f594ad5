// Convolutions.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/activation.h"
#include "graph/ops/window.h"

namespace sennit::ops {

inline constexpr std::string_view kFusedConv = "ai.sennit.FusedConv";

// Conv and FusedConv: y = activation(conv(X, W) + B + residual). W is [M, C / group, kernel...].
// Only FusedConv has an activation and a residual, whose shape is exactly the output's.
struct Conv final : Operator {
  enum Input : uint8_t { kInput, kWeights, kBias, kResidual };

  Conv(bool fused, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  WindowGeometry Geometry(const Shape& input, const Shape& weights) const;

  Window window;
  int64_t group;
  Activation activation;
};

// Inputs X, W and optional B. W is [C, M / group, kernel...].
struct ConvTranspose final : Operator {
  explicit ConvTranspose(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  WindowGeometry Geometry(const Shape& input, const Shape& weights) const;

  Window window;
  int64_t group;
  Ints output_padding;
  Ints output_shape;
};

}  // namespace sennit::ops
