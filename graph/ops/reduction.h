// Operators that summarise elements along axes.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// Inputs data and optional axes.
struct Reduce final : Operator {
  // clang-format off
  enum class Function : uint8_t {
    kSum, kMean, kProd, kMin, kMax, kL1, kL2, kSumSquare, kLogSum, kLogSumExp,
  };
  // clang-format on

  Reduce(Function function, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  // Whether each axis is reduced, for `axes` (empty if omitted) that the shape rule has accepted.
  std::vector<bool> ReducedAxes(size_t rank, const Ints& axes) const;

  Function function;
  bool keep_dims;
  bool noop_with_empty_axes;
};

// ArgMax and ArgMin.
struct ArgExtreme final : Operator {
  ArgExtreme(bool largest, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  bool largest;
  int64_t axis;
  bool keep_dims;
  bool select_last_index;
};

}  // namespace sennit::ops
