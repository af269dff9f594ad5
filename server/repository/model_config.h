// A model's own options, which are the `parameters` of its config.pbtxt that start with "sennit.".
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "scheduler/options.h"

namespace sennit::server {

// Overrides `options` with what the file sets.
absl::Status ApplyModelConfig(const std::filesystem::path& file, ModelOptions& options);

}  // namespace sennit::server
