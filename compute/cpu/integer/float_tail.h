// Joins a quantised matrix product that gives floats with the residual and activation after it.
#pragma once

#include <memory>

#include "graph/ops/activation.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::cpu {

// y = activation(product + residual). The residual's shape is exactly the output's.
struct MatMulWithFloatTail final : Operator {
  static constexpr size_t kResidual = ops::QuantisedProduct::kOutputZeroPoint + 1;

  const ops::QuantisedMatMul& matmul() const {
    return static_cast<const ops::QuantisedMatMul&>(*product);
  }
  absl::Status InferShapes(ShapeContext& context) const override {
    return product->InferShapes(context);
  }
  double Flops(const ShapeContext& context) const override { return product->Flops(context); }

  std::shared_ptr<const Operator> product;
  ops::Activation activation;
};

// Takes only products that `CreateIntegerMatMul` covers at every shape.
absl::Status FuseFloatTails(Graph& graph);

}  // namespace sennit::cpu
