// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "graph/core/tensor.h"

namespace sennit {

// Reads an array of floats, integers or booleans: format versions 1 to 3, C or Fortran order,
// either byte order. The tensor owns a row-major copy.
absl::StatusOr<Tensor> ParseNpy(std::span<const std::byte> bytes);
// The same for a file, which errors name.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path);

// Replaces the file. Refuses BF16 and BYTES tensors, which have no NumPy counterpart.
absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace sennit
