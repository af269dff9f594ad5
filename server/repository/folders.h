// The folders that together are the model repository.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace sennit::server {

// Links are followed anew at each call, so a folder may be switched by replacing one.
class RepositoryFolders {
 public:
  // Refuses the address of an object store, and a folder that cannot be read.
  static absl::StatusOr<RepositoryFolders> Open(const std::vector<std::filesystem::path>& roots);

  const std::vector<std::filesystem::path>& roots() const { return roots_; }

  // Fails if any folder cannot be read, which would otherwise pass for the removal of its models.
  absl::StatusOr<std::set<std::string>> ModelNames() const;
  // The model's folder. NOT_FOUND if there is none, and another error if there are several.
  absl::StatusOr<std::filesystem::path> Locate(const std::string& name) const;
  // The root that holds the model, or else the first that can be written.
  absl::StatusOr<std::filesystem::path> RootForUpload(const std::string& name) const;

 private:
  explicit RepositoryFolders(std::vector<std::filesystem::path> roots) : roots_(std::move(roots)) {}

  std::vector<std::filesystem::path> roots_;
};

}  // namespace sennit::server
