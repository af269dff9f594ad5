// Remap, WarpAffine and WarpPerspective. docs/vision/warp.md defines them.
#pragma once

#include "graph/ops/vision/image.h"

namespace sennit::vision {

// Samples input 0 at the position that input 1, the transform, gives for each output pixel.
struct Warp final : ImageOperator {
  // warp.cl has the same numbers.
  enum class Kind : uint8_t { kRemap, kAffine, kPerspective };

  // Bilinear sampling rounds positions to this many binary places, so that a byte times two weights
  // fits 31 bits.
  static constexpr int kFractionBits = 11;
  // Coordinates are clamped to this far from 0, so that they fit 31 bits with their fraction.
  static constexpr float kFarthest = 1 << 19;

  Warp(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  bool IsPerImage(size_t input, size_t rank) const override {
    return input == 0 || rank > shared_rank();
  }
  double Flops(const ShapeContext& context) const override;

  size_t shared_rank() const { return kind == Kind::kRemap ? 3 : 2; }
  // The elements from one image's transform to the next's: 0 if they share one.
  int64_t TransformStride(const Shape& transform) const {
    return IsPerImage(1, transform.size()) ? ElementCount(std::span(transform).subspan(1)) : 0;
  }

  Kind kind;
  bool bilinear;
  Border border;
  // Of the output of a warp by a matrix. 0: the input's.
  int64_t height = 0;
  int64_t width = 0;
};

}  // namespace sennit::vision
