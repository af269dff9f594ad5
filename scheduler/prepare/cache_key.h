// Names a prepared model by all that it depends on.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace sennit {

// The SHA-256, in hexadecimal, of the contents of `files`, of `settings` and of this build's id.
absl::StatusOr<std::string> CacheKey(std::span<const std::filesystem::path> files,
                                     std::span<const std::string> settings);

}  // namespace sennit
