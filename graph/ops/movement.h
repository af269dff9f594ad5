// Operators that rearrange elements without looking at them. Views (Identity, Reshape, Flatten,
// Squeeze, Unsqueeze) have no public type: `OperatorKind::kView` and their shapes say it all.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

struct Transpose final : Operator {
  explicit Transpose(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  // The input axis of each output axis.
  Ints Permutation(size_t rank) const;

  // Empty: reverse the axes.
  Ints perm;
};

struct Concat final : Operator {
  explicit Concat(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
};

// The outputs' shapes tell where the cuts are.
struct Split final : Operator {
  explicit Split(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  std::optional<int64_t> num_outputs;
};

struct Expand final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

struct Slice final : Operator {
  enum Input : uint8_t { kInput, kStarts, kEnds, kAxes, kSteps };

  // Output index i along an axis is input index `start + i * step`.
  struct Range {
    int64_t start = 0;
    int64_t step = 1;
    int64_t count = 0;
  };

  absl::Status InferShapes(ShapeContext& context) const override;
  // One per axis of `input`, for operands that the shape rule has accepted. Omitted ones are empty.
  static std::vector<Range> Ranges(const Shape& input, const Ints& starts, const Ints& ends,
                                   const Ints& axes, const Ints& steps);
};

struct Gather final : Operator {
  explicit Gather(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
};

struct Pad final : Operator {
  enum Input : uint8_t { kInput, kPads, kValue, kAxes };
  enum class Mode : uint8_t { kConstant, kReflect, kEdge, kWrap };

  explicit Pad(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  // All the beginnings and then all the ends, for operands that the shape rule has accepted.
  // A negative pad crops, before any padding.
  static Ints PadsOfAllAxes(size_t rank, const Ints& pads, const Ints& axes);

  Mode mode;
};

}  // namespace sennit::ops
