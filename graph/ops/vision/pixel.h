// Operators that give each pixel from the pixels at the same place. See docs/vision/pixel.md.
#pragma once

#include "graph/ops/vision/image.h"

namespace sennit::vision {

// The values of a byte.
inline constexpr int64_t kByteLevels = 256;

// Saturating and bitwise functions. The second operand, which `kNot` lacks, may have one channel
// for all, and may be one image for all.
struct PixelArithmetic final : ImageOperator {
  // pixel.cl has the same numbers.
  enum class Function : uint8_t { kAbsDiff, kAdd, kSubtract, kMultiply, kAnd, kOr, kXor, kNot };

  PixelArithmetic(Function function, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  bool IsPerImage(size_t /*input*/, size_t rank) const override { return rank == 4; }

  Function function;
  // A product is (a * scale) * b, in floats.
  float scale = 1;
};

struct Threshold final : ImageOperator {
  enum class Mode : uint8_t {
    kBinary,
    kBinaryInverted,
    kTruncate,
    kToZero,
    kToZeroInverted,
    // Gives one channel: `value` where every channel is within its bounds.
    kRange,
  };

  explicit Threshold(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // For all modes but `kRange`.
  uint8_t Apply(uint8_t level) const;
  // For `kRange`. Both are included.
  uint8_t least(size_t channel) const { return lower[channel % lower.size()]; }
  uint8_t greatest(size_t channel) const { return upper[channel % upper.size()]; }

  Mode mode;
  uint8_t threshold = 0;
  uint8_t value = 0;
  // As many of each: one, or one for each channel.
  Ints lower;
  Ints upper;
};

// The table is [256], [C,256] or [N,C,256].
struct Lookup final : ImageOperator {
  absl::Status InferShapes(ShapeContext& context) const override;
  bool IsPerImage(size_t input, size_t rank) const override { return input == 0 || rank == 3; }
};

// Magnitude and Phase: one polar coordinate of the gradients (x, y).
struct Polar final : ImageOperator {
  enum class Coordinate : uint8_t { kMagnitude, kPhase };
  // pixel.cl has the same numbers.
  enum class Measure : uint8_t { kL2, kL1, kRadians, kDegrees };

  Polar(Coordinate coordinate, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  bool IsPerImage(size_t /*input*/, size_t /*rank*/) const override { return true; }

  Measure measure;
};

}  // namespace sennit::vision
