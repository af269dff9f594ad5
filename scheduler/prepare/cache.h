// The folder of prepared models.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "scheduler/prepare/prepared_model.h"

namespace sennit {

// An entry is a folder named after its key, which appears whole, by a rename. Any number of
// processes may share the cache, and anybody may delete any of it at any time.
class PreparedCache {
 public:
  PreparedCache(std::filesystem::path folder, size_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  // Counts as a use. An entry that no longer imports is removed.
  std::optional<PreparedModel> Find(const std::string& key) const;
  // Then removes the least recently used other entries while the cache is too large.
  absl::StatusOr<PreparedModel> Store(const std::string& key, const Graph& graph) const;

 private:
  absl::StatusOr<PreparedModel> Publish(const std::string& key, const Graph& graph) const;
  void Evict(const std::string& spared_key) const;

  std::filesystem::path folder_;
  size_t max_bytes_;
};

}  // namespace sennit
