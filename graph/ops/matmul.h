// Matrix products.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/activation.h"

namespace sennit::ops {

inline constexpr std::string_view kFusedMatMul = "ai.sennit.FusedMatMul";

// MatMul and FusedMatMul: y = activation(alpha * A B + bias + residual), with NumPy's rules for
// vectors and batch axes. Only FusedMatMul has attributes (the activation's, "transB", "alpha"),
// a bias of shape [N] and a residual, whose shape is exactly the output's.
struct MatMul final : Operator {
  enum Input : uint8_t { kA, kB, kBias, kResidual };

  MatMul(bool fused, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // B is [..., N, K]. No effect on a vector.
  bool transpose_b = false;
  float alpha = 1;
  Activation activation;
};

// y = alpha * A B + beta * C, where the optional C broadcasts to [M, N].
struct Gemm final : Operator {
  explicit Gemm(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  bool transpose_a;
  bool transpose_b;
  float alpha;
  float beta;
};

}  // namespace sennit::ops
