// Operators that read an image at computed positions, between its elements.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/convolution.h"

namespace sennit::ops {

// Inputs X and a grid of positions in [-1, 1], which list the last axis first. A position that is
// not finite gives 0, unless border padding brings it back.
struct GridSample final : Operator {
  enum class Mode : uint8_t { kLinear, kNearest, kCubic };
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  explicit GridSample(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  Mode mode;
  Padding padding;
  bool align_corners;
};

// Inputs theta and size. The output is a grid for GridSample.
struct AffineGrid final : Operator {
  explicit AffineGrid(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  bool align_corners;
};

// A convolution whose taps each move by an offset and are scaled by a mask. Offsets are
// [N, offset_group * taps * spatial axes, output...].
struct DeformConv final : Operator {
  enum Input : uint8_t { kInput, kWeights, kOffsets, kBias, kMask };

  explicit DeformConv(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // What it is when every offset is 0.
  Conv conv;
  int64_t offset_group;
};

}  // namespace sennit::ops
