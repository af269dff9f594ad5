// Scale, Crop and Letterbox. docs/vision/scaling.md defines them.
#pragma once

#include "graph/ops/vision/image.h"

namespace sennit::vision {

enum class Interpolation : uint8_t { kNearest, kBilinear, kArea, kAntialiased };

// Along one axis: `source` pixels are scaled to `scaled`, of which `count` from `first` on are
// kept, and start at `offset` in the output.
struct AxisFit {
  int64_t source;
  int64_t scaled;
  int64_t first;
  int64_t count;
  int64_t offset;
};

struct ImageFit {
  AxisFit rows;
  AxisFit columns;
};

// How images of any size become `height` by `width`.
struct Framing {
  enum class Kind : uint8_t { kStretch, kScaleAndCrop, kLetterbox, kCrop };

  // Reads the size, and whatever else applies to `kind`.
  static Framing Read(AttributeReader& attributes, Kind kind, Interpolation interpolation);

  ImageFit Fit(int64_t source_height, int64_t source_width) const;

  Kind kind;
  Interpolation interpolation;
  int64_t height;
  int64_t width;
  // For `kScaleAndCrop`.
  int64_t shorter_side = 0;
  // For `kLetterbox`.
  uint8_t pad_value = 0;
  // For `kCrop`, which is central without them.
  std::optional<int64_t> top;
  std::optional<int64_t> left;
};

struct Reframe final : ImageOperator {
  Reframe(Framing::Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Framing framing;
};

}  // namespace sennit::vision
