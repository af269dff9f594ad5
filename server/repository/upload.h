// Files on their way into the repository.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "scheduler/ipc/file_descriptor.h"

namespace sennit::server {

// Files gather in a hidden folder of the repository, and renames publish them, durably. Until then,
// destroying the upload leaves nothing behind.
class Upload {
 public:
  // For the model `name` of the repository folder `root`. `max_bytes` is for all files together.
  static absl::StatusOr<std::unique_ptr<Upload>> Begin(const std::filesystem::path& root,
                                                       const std::string& name, uint64_t max_bytes);
  // Clears up after killed servers. Uploads in progress, in any process, are spared.
  static void Recover(const std::filesystem::path& root);

  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  const std::string& name() const { return name_; }
  // Where the files are until they are published.
  std::filesystem::path folder() const { return staging_ / "files"; }
  std::filesystem::path model_folder() const { return staging_.parent_path() / name_; }

  // Refuses if so many more bytes would pass the limit.
  absl::Status CheckRoomFor(uint64_t bytes) const;
  // Starts a file. Refuses a path that is taken or would leave the folder.
  absl::Status AddFile(std::string_view path);
  // Extends the file that was added last.
  absl::Status Append(std::string_view bytes);
  // Does nothing if there is no such file.
  absl::Status RenameFile(std::string_view from, std::string_view to);

  // Publishes the files as a version's folder. Never replaces a stored version.
  absl::Status CommitAsVersion(int64_t version);
  // Publishes them as the model's folder. Returns where the one that was there went, if any.
  absl::StatusOr<std::filesystem::path> CommitAsModel();

 private:
  Upload(std::filesystem::path staging, std::string name, uint64_t max_bytes)
      : staging_(std::move(staging)), name_(std::move(name)), max_bytes_(max_bytes) {}

  // Checks the path, and makes the folders that lead to it.
  absl::StatusOr<std::filesystem::path> MakeWayFor(std::string_view path);

  const std::filesystem::path staging_;
  const std::string name_;
  const uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  // On the staging folder, while the upload lives.
  FileDescriptor lock_;
  FileDescriptor file_;
};

}  // namespace sennit::server
