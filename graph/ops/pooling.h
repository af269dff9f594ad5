// Pooling.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/window.h"

namespace sennit::ops {

// MaxPool (whose optional second output holds indices), AveragePool, LpPool and their Global forms.
struct Pool final : Operator {
  enum class Kind : uint8_t { kMax, kAverage, kLp };

  Pool(Kind kind, bool global, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  // A global pool's window is its whole input.
  WindowGeometry Geometry(const Shape& input) const;

  Kind kind;
  bool global;
  Window window;
  // An average's divisor counts taps in the pads, but never those beyond them in ceil mode.
  bool count_include_pad = false;
  bool column_major_indices = false;
  int64_t p = 2;
};

}  // namespace sennit::ops
