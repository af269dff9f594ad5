// DecodeImage. docs/vision/decode.md defines it.
#pragma once

#include "graph/ops/vision/scaling.h"

namespace sennit::vision {

inline constexpr std::string_view kDecodeImage = "ai.sennit.vision.DecodeImage";

struct DecodeImage final : ImageOperator {
  static constexpr int64_t kOutputChannels = 3;
  // Enough for a camera of 64 megapixels.
  static constexpr int64_t kDefaultMaxPixels = int64_t{1} << 26;

  explicit DecodeImage(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  // Images that keep their own size cannot share a batch with another request's.
  bool IsPerImage(size_t /*input*/, size_t /*rank*/) const override { return framing.has_value(); }

  // Without one, the output's shape depends on the data.
  std::optional<Framing> framing;
  int64_t max_pixels;
};

}  // namespace sennit::vision
