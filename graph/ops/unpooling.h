// Operators that put the elements of sliding windows back into an image.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/window.h"

namespace sennit::ops {

// Indices are offsets in the whole output, as MaxPool gives them.
struct MaxUnpool final : Operator {
  enum Input : uint8_t { kInput, kIndices, kOutputShape };

  explicit MaxUnpool(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  // The smallest shape that pools to `input`, which is the output's unless that is stated.
  Dims SmallestOutput(const Dims& input) const;

  Window window;
};

// Adds up columns, [N, C * block elements, block positions], where their blocks overlap.
struct Col2Im final : Operator {
  enum Input : uint8_t { kInput, kImageShape, kBlockShape };

  explicit Col2Im(AttributeReader& attributes) : window(attributes) {}
  absl::Status InferShapes(ShapeContext& context) const override;

  // Slides over the output.
  Window window;
};

}  // namespace sennit::ops
