// Fits an image to a model's input.
#pragma once

#include <vector>

#include "graph/core/signature.h"
#include "server/cli/image_file.h"

namespace sennit::cli {

// (value - mean) / deviation, after scaling to 0..1. Each is empty, one number, or one per channel.
struct Normalisation {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// A batch of one, with the input's layout, channels (grey or RGB) and size. The image is stretched,
// not cropped, and keeps its own extent on a free axis. A UINT8 input gets 0..255.
absl::StatusOr<Tensor> ImageToTensor(const Image& image, const TensorSpec& spec,
                                     const Normalisation& normalisation);

}  // namespace sennit::cli
