// Fits an image to a model's input.
#pragma once

#include <filesystem>
#include <vector>

#include "graph/core/signature.h"

namespace sennit::cli {

// (value - mean) / deviation, after scaling to 0..1. Each is empty, one number, or one per channel.
struct Normalisation {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// A JPEG or PNG file as RGB of UINT8 [1,H,W,3].
absl::StatusOr<Tensor> ReadImage(const std::filesystem::path& path);

// A batch of one, with the input's layout, channels (grey or RGB) and size. The image is stretched,
// not cropped, and keeps its own extent on a free axis. A UINT8 input gets 0..255.
absl::StatusOr<Tensor> ImageToTensor(const Tensor& rgb, const TensorSpec& spec,
                                     const Normalisation& normalisation);

}  // namespace sennit::cli
