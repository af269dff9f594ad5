// Operators that pick elements by their values. Where they are ordered, NaN is the largest.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// Inputs X and K; outputs values and indices, always sorted, with the earlier of equals first.
struct TopK final : Operator {
  explicit TopK(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  bool largest;
};

// The coordinates of the elements that are not zero, as [rank, count].
struct NonZero final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

// Inputs data and a condition per slice, which may end early.
struct Compress final : Operator {
  explicit Compress(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Empty: the input is flattened.
  std::optional<int64_t> axis;
};

struct Unique final : Operator {
  enum Output : uint8_t { kValues, kFirstIndices, kInverseIndices, kCounts };

  explicit Unique(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Empty: the input is flattened.
  std::optional<int64_t> axis;
  // Otherwise in the order of first appearance.
  bool sorted;
};

}  // namespace sennit::ops
