// What `infer` and `run` do with a model's results.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "graph/core/tensor.h"

namespace sennit::cli {

struct OutputOptions {
  // Print this many of the highest classes of each row. 0 prints the first few values.
  int top = 0;
  // Where to write each output as <name>.npy. Empty for nowhere.
  std::filesystem::path directory;
};

absl::Status ShowOutputs(std::span<const NamedTensor> outputs, std::span<const std::string> labels,
                         const OutputOptions& options);

}  // namespace sennit::cli
