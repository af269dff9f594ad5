#include "scheduler/prepare/cache_folder.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "graph/core/status.h"

namespace sennit {
namespace {

std::filesystem::path UserCacheDir() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "sennit";
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? std::filesystem::path(home) / ".cache/sennit" : "";
}

absl::Status MakeWritableFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  errno = error.value();
  if (!error && access(folder.c_str(), W_OK | X_OK) == 0) return absl::OkStatus();
  return SystemError("using the cache folder " + folder.string());
}

}  // namespace

absl::StatusOr<std::unique_ptr<CacheFolder>> CacheFolder::Open(
    const std::filesystem::path& chosen) {
  const std::filesystem::path path = chosen.empty() ? UserCacheDir() : chosen;
  absl::Status usable = MakeWritableFolder(path);
  if (usable.ok()) return std::unique_ptr<CacheFolder>(new CacheFolder(path, /*temporary=*/false));
  if (!chosen.empty()) return usable;
  // A container's user often has no home.
  std::error_code ignored;
  std::string folder = std::filesystem::temp_directory_path(ignored) / "sennit-cache-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError("creating a cache folder");
  return std::unique_ptr<CacheFolder>(new CacheFolder(folder, /*temporary=*/true));
}

CacheFolder::~CacheFolder() {
  std::error_code ignored;
  if (temporary_) std::filesystem::remove_all(path_, ignored);
}

}  // namespace sennit
