// Resampling a tensor to another shape.
#pragma once

#include <vector>

#include "graph/core/operator.h"

namespace sennit::ops {

// How one axis is resampled. Axes are independent, so a kernel may take them in any order.
// Output o is the sum over t < width of `weights[o * width + t] * x[indices[o * width + t]]`.
struct ResizeTaps {
  // 1 for nearest, 2 for linear, 4 for cubic, and more when antialiasing.
  int64_t width = 1;
  // Always inside the input.
  Ints indices;
  Floats weights;
  // The outputs that are `extrapolation_value` instead, whatever the other axes give.
  Ints extrapolated;
  // The taps copy the axis, so a kernel may skip it.
  bool identity = false;
};

// The cubic convolution filter with coefficient `a`, at a distance of 0 or more from its centre.
double CubicWeight(double distance, double a);

// Exactly one of scales and sizes is given. An empty tensor counts as omitted. Interpolated
// integers round to nearest and saturate.
struct Resize final : Operator {
  enum Input : uint8_t { kInput, kRoi, kScales, kSizes };
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  // The last comes only from opset 10, and rounds down on an axis that grows.
  enum class Rounding : uint8_t { kPreferFloor, kPreferCeil, kFloor, kCeil, kCeilIfShrinking };
  enum class AspectPolicy : uint8_t { kStretch, kNotLarger, kNotSmaller };
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAsymmetric,
    kCropAndResize,
    // The far corner is at `input * scale`, which may be fractional.
    kAlignCorners,
    // The last two come only from older opsets. Here the far corner is the last output element.
    kAlignWholeCorners,
    kTfHalfPixel,
  };

  explicit Resize(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  // One per axis of `input`, for operands that the shape rule has accepted and an output that is
  // not empty. An omitted operand is `Tensor()`.
  std::vector<ResizeTaps> Taps(const Shape& input, const Tensor& roi, const Tensor& scales,
                               const Tensor& sizes) const;

  Mode mode;
  Coordinates coordinates;
  Rounding rounding;
  AspectPolicy aspect_policy;
  // Empty: all of them.
  Ints axes;
  bool antialias;
  bool exclude_outside;
  float cubic_coefficient;
  float extrapolation_value;
};

}  // namespace sennit::ops
