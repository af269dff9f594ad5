#include "server/repository/folders.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "graph/core/status.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

absl::Status CheckRoot(const std::filesystem::path& root) {
  for (const char* scheme : {"s3://", "gs://", "as://"}) {
    if (!absl::StartsWithIgnoreCase(root.string(), scheme)) continue;
    return Unsupported(
        "object-store repositories (%s) are not supported; copy or mount the models into a folder, "
        "and give --model-repository that",
        scheme);
  }
  std::error_code error;
  const std::filesystem::directory_iterator listing(root, error);
  if (!error) return absl::OkStatus();
  return Invalid(
      "cannot read the model repository %s: %s; give --model-repository a folder, even an empty "
      "one",
      root.string(), error.message());
}

}  // namespace

absl::StatusOr<RepositoryFolders> RepositoryFolders::Open(
    const std::vector<std::filesystem::path>& roots) {
  if (roots.empty()) return Invalid("give --model-repository a folder, even an empty one");
  std::vector<std::filesystem::path> distinct;
  for (const std::filesystem::path& root : roots) {
    SENNIT_RETURN_IF_ERROR(CheckRoot(root));
    const auto same = [&](const std::filesystem::path& other) {
      std::error_code error;
      return std::filesystem::equivalent(root, other, error);
    };
    if (std::ranges::none_of(distinct, same)) distinct.push_back(root);
  }
  return RepositoryFolders(std::move(distinct));
}

absl::StatusOr<std::set<std::string>> RepositoryFolders::ModelNames() const {
  std::set<std::string> names;
  for (const std::filesystem::path& root : roots_) {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<std::string> folders, Subfolders(root));
    for (const std::string& name : folders) {
      // The root of an ext4 volume has one.
      if (CheckModelName(name).ok() && name != "lost+found") names.insert(name);
    }
  }
  return names;
}

absl::StatusOr<std::filesystem::path> RepositoryFolders::Locate(const std::string& name) const {
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  std::vector<std::filesystem::path> found;
  for (const std::filesystem::path& root : roots_) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(root / name, error);
    if (!std::filesystem::status_known(status)) {
      return Invalid("cannot read %s: %s", (root / name).string(), error.message());
    }
    if (std::filesystem::is_directory(status)) found.push_back(root / name);
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return Error(absl::StatusCode::kNotFound, "the repository has no model '%s'", name);
  }
  return Invalid("it is in two repositories, as %s and %s; remove or rename one", found[0].string(),
                 found[1].string());
}

absl::StatusOr<std::filesystem::path> RepositoryFolders::RootForUpload(
    const std::string& name) const {
  const absl::StatusOr<std::filesystem::path> folder = Locate(name);
  if (folder.ok()) return folder->parent_path();
  if (!absl::IsNotFound(folder.status())) return folder.status();
  const auto writable = std::ranges::find_if(
      roots_, [](const std::filesystem::path& root) { return access(root.c_str(), W_OK) == 0; });
  return writable != roots_.end() ? *writable : roots_.front();
}

}  // namespace sennit::server
