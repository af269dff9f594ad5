// Where `--cache-dir` leads.
#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"

namespace sennit {

class CacheFolder {
 public:
  // Fails if `chosen` cannot be written. If it is empty: $XDG_CACHE_HOME/sennit, else
  // ~/.cache/sennit, else a private temporary folder that goes with this object.
  static absl::StatusOr<std::unique_ptr<CacheFolder>> Open(const std::filesystem::path& chosen);
  CacheFolder(const CacheFolder&) = delete;
  CacheFolder& operator=(const CacheFolder&) = delete;
  ~CacheFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  CacheFolder(std::filesystem::path path, bool temporary)
      : path_(std::move(path)), temporary_(temporary) {}

  const std::filesystem::path path_;
  const bool temporary_;
};

}  // namespace sennit
