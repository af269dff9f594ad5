// Operators that change how pixels are stored. docs/vision/colour.md defines them.
#pragma once

#include "graph/ops/vision/image.h"

namespace sennit::vision {

struct ConvertColour final : ImageOperator {
  // colour.cl has the same numbers.
  enum class Format : uint8_t { kRgb, kBgr, kGrey, kNv12, kI420 };

  // Where a 4:2:0 frame keeps its chroma samples: the i-th are `i * step` bytes after `u` and `v`.
  struct Chroma {
    Chroma(Format format, int64_t pixels)
        : u(pixels),
          v(pixels + (format == Format::kNv12 ? 1 : pixels / 4)),
          step(format == Format::kNv12 ? 2 : 1) {}

    int64_t u;
    int64_t v;
    int64_t step;
  };

  static bool IsYuv(Format format) { return format == Format::kNv12 || format == Format::kI420; }
  static int64_t Channels(Format format) { return format < Format::kGrey ? 3 : 1; }

  explicit ConvertColour(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // Of the picture, without the rows of chroma.
  int64_t Height(const ImageShape& input) const {
    return IsYuv(source) ? input.height / 3 * 2 : input.height;
  }

  Format source;
  Format target;
};

// A sample is (offset + the sum of each weight times its operand) >> kColourBits.
inline constexpr int kColourBits = 20;
struct ColourWeights {
  int32_t first;
  int32_t second;
  int32_t third;
  int32_t offset;
};

// BT.601, of R, G and B. Grey has the full range, and YUV the limited one.
inline constexpr int32_t kColourHalf = 1 << (kColourBits - 1);
inline constexpr ColourWeights kToGrey = {9798 * 32, 19235 * 32, 3735 * 32, kColourHalf};
inline constexpr ColourWeights kToY = {269484, 528482, 102760, (16 << kColourBits) + kColourHalf};
inline constexpr ColourWeights kToU = {-155188, -305135, 460324,
                                       (128 << kColourBits) + kColourHalf};
inline constexpr ColourWeights kToV = {460324, -385875, -74448, (128 << kColourBits) + kColourHalf};
// Of max(Y - 16, 0), U - 128 and V - 128. The results saturate.
inline constexpr ColourWeights kToRed = {1220542, 0, 1673527, kColourHalf};
inline constexpr ColourWeights kToGreen = {1220542, -409993, -852492, kColourHalf};
inline constexpr ColourWeights kToBlue = {1220542, 2116026, 0, kColourHalf};

struct ExtractChannel final : ImageOperator {
  explicit ExtractChannel(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t channel;
};

struct CombineChannels final : ImageOperator {
  absl::Status InferShapes(ShapeContext& context) const override;
  bool IsPerImage(size_t /*input*/, size_t /*rank*/) const override { return true; }
};

// x * scale + offset, fused, in FP32.
struct Rescaling {
  float scale = 1;
  float offset = 0;
};

struct ConvertDepth final : ImageOperator {
  explicit ConvertDepth(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t /*output*/, const ShapeContext& /*context*/) const override {
    return type;
  }
  double Flops(const ShapeContext& context) const override;

  DataType type;
  Rescaling rescaling;
};

struct Normalise final : ImageOperator {
  explicit Normalise(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  double Mean(size_t channel) const { return mean[mean.size() == 1 ? 0 : channel]; }
  double Deviation(size_t channel) const { return deviation[deviation.size() == 1 ? 0 : channel]; }
  Rescaling RescalingOf(size_t channel) const {
    return {static_cast<float>(1 / (UINT8_MAX * Deviation(channel))),
            static_cast<float>(-Mean(channel) / Deviation(channel))};
  }

  // One for all channels, or one for each.
  Floats mean;
  Floats deviation;
};

}  // namespace sennit::vision
