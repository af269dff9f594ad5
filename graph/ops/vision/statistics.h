// Operators that depend on the whole of each channel of an image. See docs/vision/statistics.md.
#pragma once

#include <array>

#include "graph/ops/vision/pixel.h"

namespace sennit::vision {

// How many pixels of one channel have each level. No image has 2^30 pixels.
using LevelCounts = std::array<uint32_t, kByteLevels>;

struct Statistic : ImageOperator {
  double Flops(const ShapeContext& context) const override;
};

struct Histogram final : Statistic {
  explicit Histogram(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t BinOf(int64_t level) const { return level * bins / kByteLevels; }

  int64_t bins;
};

struct Equalise final : Statistic {
  absl::Status InferShapes(ShapeContext& context) const override;

  // What each level that occurs becomes.
  static std::array<uint8_t, kByteLevels> Table(const LevelCounts& counts);
};

// Sums modulo 2^32, after a row and a column of zeros.
struct Integral final : Statistic {
  absl::Status InferShapes(ShapeContext& context) const override;
};

struct MeanDeviation final : Statistic {
  enum Output : uint8_t { kMean, kDeviation };

  absl::Status InferShapes(ShapeContext& context) const override;
};

struct MinMax final : Statistic {
  enum Output : uint8_t { kMinimum, kMaximum, kMinimumAt, kMaximumAt };

  absl::Status InferShapes(ShapeContext& context) const override;
};

}  // namespace sennit::vision
