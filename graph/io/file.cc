#include "graph/io/file.h"

#include <fstream>

#include "graph/core/status.h"

namespace sennit {

absl::Status WriteFile(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  if (file) file.close();
  return file ? absl::OkStatus() : SystemError("cannot write " + path.string());
}

}  // namespace sennit
