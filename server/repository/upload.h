// The files of one new version, on their way into the repository.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace sennit::server {

// Files gather in a hidden folder of the repository, and one rename publishes them. Until then,
// destroying the upload leaves nothing behind.
class Upload {
 public:
  static absl::StatusOr<std::unique_ptr<Upload>> Begin(const std::filesystem::path& root);
  // Removes what killed servers left. Uploads in progress, in any process, are spared.
  static void RemoveAbandoned(const std::filesystem::path& root);

  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  // What will be the version's folder.
  std::filesystem::path folder() const { return staging_ / "version"; }

  // Starts a file. Refuses a path that is taken or would leave the folder.
  absl::Status AddFile(std::string_view path);
  // Extends the file that was added last.
  absl::Status Append(std::string_view bytes);

  // Makes the files `model_folder`/`version`, durably. Never replaces a stored version.
  absl::Status Commit(const std::filesystem::path& model_folder, int64_t version);

 private:
  explicit Upload(std::filesystem::path staging) : staging_(std::move(staging)) {}

  std::filesystem::path staging_;
  // The staging folder, locked while the upload lives.
  int lock_ = -1;
  int file_ = -1;
};

}  // namespace sennit::server
