// What `infer` and `run` do with a model's results.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "graph/core/tensor.h"
#include "server/cli/table.h"

namespace sennit::cli {

struct OutputOptions {
  // Print this many of the highest classes of each row. 0 prints the first few values.
  int top = 0;
  // Where to write each output as <name>.npy. Empty for nowhere.
  std::filesystem::path directory;
  bool json = false;
};

// With `options.json`, it prints nothing, and adds "outputs" to `report` for the caller to print.
absl::Status ShowOutputs(std::span<const NamedTensor> outputs, std::span<const std::string> labels,
                         const OutputOptions& options, JsonObject& report);

}  // namespace sennit::cli
