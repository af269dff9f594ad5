// Filters: each output pixel comes from a window of the input. docs/vision/filter.md defines them.
#pragma once

#include <array>

#include "graph/ops/vision/image.h"

namespace sennit::vision {

// Of a window's height or width. Its element `extent / 2` lies on the output pixel.
inline constexpr int64_t kMaxWindow = 31;

// The weights along one axis of a window.
using Taps = std::vector<float>;

// What a sum with whole `taps` down and across is divided by, so that flat areas keep their value.
int32_t BlurDivisor(std::span<const float> taps);

// Box and Gaussian. The quotient is rounded half up.
struct Blur final : ImageOperator {
  enum class Kind : uint8_t { kBox, kGaussian };

  Blur(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Border border;
  // Whole numbers that add up to at most 256, so every sum is exact in a float.
  Taps taps;
};

// Each output is the even rows and columns of a blur of the one before.
struct GaussianPyramid final : ImageOperator {
  static constexpr std::array<float, 5> kTaps = {1, 4, 6, 4, 1};
  // Enough to bring any image down to one pixel.
  static constexpr size_t kMaxLevels = 15;

  explicit GaussianPyramid(AttributeReader& attributes) : border(Border::Read(attributes)) {}
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Border border;
};

// Median, Erode and Dilate over a square, and NonLinearFilter under a mask.
struct RankFilter final : ImageOperator {
  enum Input : uint8_t { kImage, kMask };
  // filter.cl has the same numbers.
  enum class Function : uint8_t { kMedian, kMinimum, kMaximum };

  RankFilter(Function function, AttributeReader& attributes);
  explicit RankFilter(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Function function;
  Border border;
  // Only if there is no mask.
  int64_t size = 0;
};

// Convolve and ConvolveSeparable. The coefficients are not flipped.
struct Convolve final : ImageOperator {
  enum Input : uint8_t { kImage, kCoefficients, kVertical = kCoefficients, kHorizontal };
  enum class Kind : uint8_t { kWhole, kSeparable };

  Convolve(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t /*output*/, const ShapeContext& /*context*/) const override {
    return type;
  }
  double Flops(const ShapeContext& context) const override;

  Kind kind;
  Border border;
  DataType type;
};

}  // namespace sennit::vision
