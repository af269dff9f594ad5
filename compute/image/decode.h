// Decodes JPEG and PNG files from strangers. docs/vision/decode.md says how each kind is read.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "graph/core/tensor.h"

namespace sennit::image {

// Upright RGB as UINT8 [1,H,W,3]. The format is told from the contents. A file that is damaged, of
// another format or larger than `max_pixels` is an invalid argument.
absl::StatusOr<Tensor> Decode(std::string_view file, int64_t max_pixels);

// Names the image in an error, if it is one of several.
absl::Status AboutImage(const absl::Status& error, int64_t index, int64_t images);

}  // namespace sennit::image
