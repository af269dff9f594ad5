// Makes a model take encoded images in place of pixels. docs/vision/serving.md has the rules.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit {

struct ImageInput {
  // torchvision's steps for ImageNet classifiers, as far as the members below leave them open.
  bool imagenet = false;
  // 0 for the model's own.
  int64_t height = 0;
  int64_t width = 0;
  // "stretch", "crop" or "letterbox". Empty: the preset's, or else "stretch".
  std::string fit;
  // The model takes its channels as blue, green, red.
  bool bgr = false;
  // For (value - mean) / deviation, on values from 0 to 1. Each is empty, one number, or one for
  // each channel in the model's order.
  std::vector<float> mean;
  std::vector<float> deviation;
};

// Takes and returns a serialised ONNX model. Its one image input becomes BYTES of the same name,
// and all else stays as it was, external data included.
absl::StatusOr<std::string> WithImageInput(std::string_view model, const ImageInput& image);

}  // namespace sennit
