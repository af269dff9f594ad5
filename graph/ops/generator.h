// Operators that make a tensor from a description.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

struct ConstantOfShape final : Operator {
  explicit ConstantOfShape(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  // One element.
  Tensor value;
};

// Inputs start, limit and delta.
struct Range final : Operator {
  explicit Range(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
};

}  // namespace sennit::ops
