// Reads the `.pb` files in which ONNX keeps single tensors, such as a model's test inputs.
#pragma once

#include <filesystem>

#include "graph/core/tensor.h"

namespace sennit {

// The name is the one in the file, and may be empty.
absl::StatusOr<NamedTensor> ReadOnnxTensorFile(const std::filesystem::path& path);

}  // namespace sennit
