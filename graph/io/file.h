// Writing whole files. `Buffer::MapFile` reads them.
#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace sennit {

// Creates or replaces the file, whose folder must exist. Errors name it.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view content);

}  // namespace sennit
