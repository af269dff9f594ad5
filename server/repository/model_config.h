// A model's own options, which are the `parameters` of its config.pbtxt that start with "sennit.".
#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "scheduler/options.h"

namespace sennit::server {

// Overrides `options` with what the file sets. Returns false if it holds other settings as well.
absl::StatusOr<bool> ApplyModelConfig(const std::filesystem::path& file, ModelOptions& options);

}  // namespace sennit::server
