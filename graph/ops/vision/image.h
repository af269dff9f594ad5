// What the operators of the domain `ai.sennit.vision` share. docs/vision.md defines them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "graph/core/operator.h"

namespace sennit::vision {

inline constexpr std::string_view kDomain = "ai.sennit.vision";
inline constexpr int64_t kDomainVersion = 1;

// The axes of an image tensor.
enum ImageAxis : uint8_t { kImages, kHeight, kWidth, kChannels };
inline constexpr int64_t kMaxChannels = 4;
// Of a height or width, so that coordinates fit 16 bits.
inline constexpr int64_t kMaxExtent = 32767;

inline constexpr Operand kByteImage = Of(DataType::kUint8);

// Treats each image apart from the others, and starts every output with the images' axis.
class ImageOperator : public Operator {
 public:
  // Whether an input of this rank starts with the images' axis too. If not, they all share it.
  virtual bool IsPerImage(size_t input, size_t /*rank*/) const { return input == 0; }
};

// Refuses an input unless it is [N,H,W,C], with H and W from 1 to `kMaxExtent`, and C from 1 to
// `kMaxChannels` or, if it is given, equal to `channels`.
absl::Status CheckImage(const ShapeContext& context, size_t input, int64_t channels = 0);

// An attribute within bounds. It is required if it has no `fallback`.
int64_t ReadInt(AttributeReader& attributes, std::string_view name, int64_t least, int64_t most,
                std::optional<int64_t> fallback = {});

// The extents of an image tensor in a plan.
struct ImageShape {
  explicit ImageShape(const Shape& shape)
      : images(shape[kImages]),
        height(shape[kHeight]),
        width(shape[kWidth]),
        channels(shape[kChannels]) {}

  int64_t row_elements() const { return width * channels; }
  int64_t image_elements() const { return height * row_elements(); }

  int64_t images;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// What lies beyond an image's edge: the attributes `border` and `border_value`.
struct Border {
  // For a row abcd: aa|abcd|dd, vv|abcd|vv and cb|abcd|cb. border.cl has the same numbers.
  enum class Mode : uint8_t { kReplicate, kConstant, kReflect };

  static Border Read(AttributeReader& attributes);

  // The position within `extent` that stands for `position`, or -1 for `value`.
  int64_t Source(int64_t position, int64_t extent) const {
    if (position >= 0 && position < extent) return position;
    if (mode == Mode::kConstant) return -1;
    if (mode == Mode::kReplicate || extent == 1) return position < 0 ? 0 : extent - 1;
    const int64_t period = 2 * (extent - 1);
    const int64_t phase = std::max(position, -position) % period;
    return std::min(phase, period - phase);
  }

  Mode mode = Mode::kReplicate;
  uint8_t value = 0;
};

}  // namespace sennit::vision
