#include "server/repository/upload.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_split.h"
#include "graph/core/status.h"

namespace sennit::server {
namespace {

constexpr std::string_view kStagingPrefix = ".upload-";

absl::Status FilesystemError(std::error_code error, std::string_view action) {
  if (!error) return absl::OkStatus();
  errno = error.value();
  return SystemError(action);
}

// A descriptor that holds the folder's lock, or -1.
int LockFolder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0) return descriptor;
  close(descriptor);
  return -1;
}

absl::Status Sync(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Status status = descriptor >= 0 && fsync(descriptor) == 0
                                  ? absl::OkStatus()
                                  : SystemError("cannot flush the upload to disk");
  if (descriptor >= 0) close(descriptor);
  return status;
}

absl::Status SyncTree(const std::filesystem::path& folder) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    SENNIT_RETURN_IF_ERROR(Sync(entry->path()));
  }
  SENNIT_RETURN_IF_ERROR(FilesystemError(error, "cannot list the upload"));
  return Sync(folder);
}

bool StaysInside(const std::string& path) {
  for (const absl::string_view part : absl::StrSplit(path, '/')) {
    if (part.empty() || part == "." || part == "..") return false;
  }
  return path.find('\0') == std::string::npos;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Upload>> Upload::Begin(const std::filesystem::path& root) {
  std::string staging = (root / kStagingPrefix).string() + "XXXXXX";
  if (mkdtemp(staging.data()) == nullptr) {
    return SystemError("cannot write to the model repository");
  }
  std::unique_ptr<Upload> upload(new Upload(staging));
  upload->lock_ = LockFolder(staging);
  if (upload->lock_ < 0) return SystemError("cannot lock the upload's folder");
  return upload;
}

void Upload::RemoveAbandoned(const std::filesystem::path& root) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kStagingPrefix)) continue;
    const int lock = LockFolder(entry->path());
    if (lock < 0) continue;
    std::error_code read_only;
    std::filesystem::remove_all(entry->path(), read_only);
    close(lock);
  }
}

Upload::~Upload() {
  if (file_ >= 0) close(file_);
  std::error_code ignored;
  std::filesystem::remove_all(staging_, ignored);
  if (lock_ >= 0) close(lock_);
}

absl::Status Upload::AddFile(std::string_view path) {
  if (!StaysInside(std::string(path))) {
    return Invalid("upload path '%s' must be relative, with no empty, '.' or '..' part", path);
  }
  const std::filesystem::path file = folder() / path;
  const std::string action = absl::StrFormat("cannot store '%s'", path);
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  SENNIT_RETURN_IF_ERROR(FilesystemError(error, action));
  if (file_ >= 0) close(file_);
  file_ = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return file_ < 0 ? SystemError(action) : absl::OkStatus();
}

absl::Status Upload::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0) return SystemError("cannot store the upload");
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status Upload::Commit(const std::filesystem::path& model_folder, int64_t version) {
  SENNIT_RETURN_IF_ERROR(SyncTree(folder()));
  std::error_code error;
  const bool created = std::filesystem::create_directory(model_folder, error);
  // Renaming onto a folder that holds files fails.
  if (!error) std::filesystem::rename(folder(), model_folder / std::to_string(version), error);
  if (error && created) rmdir(model_folder.c_str());
  SENNIT_RETURN_IF_ERROR(
      FilesystemError(error, absl::StrFormat("cannot store version %d", version)));
  SENNIT_RETURN_IF_ERROR(Sync(model_folder));
  return Sync(model_folder.parent_path());
}

}  // namespace sennit::server
