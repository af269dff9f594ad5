#include "server/repository/upload.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "absl/strings/str_split.h"
#include "graph/core/status.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagingPrefix = ".upload-";
// In a staging folder. Holds a model's folder once all of it is on the disk.
constexpr std::string_view kCompleteFolder = "complete";
// In the repository: .replaced/<model>/<n> is the nth folder of the model that an upload replaced.
constexpr std::string_view kReplacedFolder = ".replaced";

absl::Status FilesystemError(std::error_code error, std::string_view action) {
  if (!error) return absl::OkStatus();
  errno = error.value();
  return SystemError(action);
}

// Through a file, since NFS does not show a folder's own lock to other machines.
FileDescriptor LockFolder(const fs::path& folder) {
  FileDescriptor lock(open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0) return {};
  return lock;
}

absl::Status Sync(const fs::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file && fsync(file.get()) == 0) return absl::OkStatus();
  return SystemError("cannot flush the upload to disk");
}

absl::Status SyncTwoFoldersAbove(const fs::path& path) {
  SENNIT_RETURN_IF_ERROR(Sync(path.parent_path()));
  return Sync(path.parent_path().parent_path());
}

absl::Status SyncTree(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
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

// Makes the folder that `to` is in, if need be. Fails if `to` is a folder that holds files.
absl::Status MoveInto(const fs::path& from, const fs::path& to, std::string_view action) {
  std::error_code error;
  const bool created = fs::create_directories(to.parent_path(), error);
  if (!error) fs::rename(from, to, error);
  if (error && created) rmdir(to.parent_path().c_str());
  return FilesystemError(error, action);
}

// Undoes `MoveInto` as far as it can. The folder that `from` was in goes if that leaves it empty.
void MoveBack(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  fs::rename(from, to, ignored);
  rmdir(from.parent_path().c_str());
}

// Returns where the folder went. Empty if there was none.
absl::StatusOr<fs::path> SetAside(const fs::path& model_folder) {
  if (std::error_code error; !fs::exists(fs::symlink_status(model_folder, error))) {
    return fs::path();
  }
  const fs::path shelf = model_folder.parent_path() / kReplacedFolder / model_folder.filename();
  fs::path place;
  std::error_code absent;
  for (int64_t number = 1; place.empty() || fs::exists(fs::symlink_status(place, absent));) {
    place = shelf / std::to_string(number++);
  }
  SENNIT_RETURN_IF_ERROR(MoveInto(model_folder, place, "cannot set the stored model aside"));
  return place;
}

void Discard(const fs::path& staging, FileDescriptor lock) {
  std::error_code ignored;
  // `Recover` must never find it half deleted.
  fs::rename(staging / kCompleteFolder, staging / "discarded", ignored);
  // On NFS, a file that is open would keep its folder from being removed.
  lock = {};
  fs::remove_all(staging, ignored);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Upload>> Upload::Begin(const fs::path& root, const std::string& name,
                                                      uint64_t max_bytes) {
  std::string staging = (root / kStagingPrefix).string() + "XXXXXX";
  if (mkdtemp(staging.data()) == nullptr) {
    if (errno != EROFS && errno != EACCES && errno != EPERM) {
      return SystemError("cannot write to the model repository");
    }
    return Error(absl::StatusCode::kFailedPrecondition,
                 "the model repository %s is read-only, so it takes no uploads", root.string());
  }
  std::unique_ptr<Upload> upload(new Upload(staging, name, max_bytes));
  upload->lock_ = LockFolder(staging);
  if (!upload->lock_) return SystemError("cannot lock the upload's folder");
  return upload;
}

void Upload::Recover(const fs::path& root) {
  for (const std::string& name : Subfolders(root).value_or(std::vector<std::string>())) {
    if (!name.starts_with(kStagingPrefix)) continue;
    FileDescriptor lock = LockFolder(root / name);
    if (!lock) continue;
    const fs::path complete = root / name / kCompleteFolder;
    std::error_code ignored;
    // This works only if the model's folder had been set aside, or there was none.
    for (const std::string& model : Subfolders(complete).value_or(std::vector<std::string>())) {
      fs::rename(complete / model, root / model, ignored);
    }
    Discard(root / name, std::move(lock));
  }
}

Upload::~Upload() {
  file_ = {};
  Discard(staging_, std::move(lock_));
}

absl::Status Upload::CheckRoomFor(uint64_t bytes) const {
  if (bytes <= max_bytes_ - bytes_) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "the upload is larger than the limit of %d bytes (--max-model-size)", max_bytes_);
}

absl::StatusOr<fs::path> Upload::MakeWayFor(std::string_view path) {
  if (!StaysInside(std::string(path))) {
    return Invalid("upload path '%s' must be relative, with no empty, '.' or '..' part", path);
  }
  fs::path file = folder() / path;
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  SENNIT_RETURN_IF_ERROR(FilesystemError(error, absl::StrFormat("cannot store '%s'", path)));
  return file;
}

absl::Status Upload::AddFile(std::string_view path) {
  SENNIT_ASSIGN_OR_RETURN(const fs::path file, MakeWayFor(path));
  file_ = FileDescriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  return file_ ? absl::OkStatus() : SystemError(absl::StrFormat("cannot store '%s'", path));
}

absl::Status Upload::Append(std::string_view bytes) {
  SENNIT_RETURN_IF_ERROR(CheckRoomFor(bytes.size()));
  bytes_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) return SystemError("cannot store the upload");
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status Upload::RenameFile(std::string_view from, std::string_view to) {
  std::error_code error;
  if (!fs::exists(folder() / from, error)) return absl::OkStatus();
  SENNIT_ASSIGN_OR_RETURN(const fs::path file, MakeWayFor(to));
  fs::rename(folder() / from, file, error);
  return FilesystemError(error, absl::StrFormat("cannot store '%s'", to));
}

absl::Status Upload::CommitAsVersion(int64_t version) {
  SENNIT_RETURN_IF_ERROR(SyncTree(folder()));
  const fs::path stored = model_folder() / std::to_string(version);
  SENNIT_RETURN_IF_ERROR(
      MoveInto(folder(), stored, absl::StrFormat("cannot store version %d", version)));
  absl::Status status = SyncTwoFoldersAbove(stored);
  if (!status.ok()) MoveBack(stored, folder());
  return status;
}

// Network file systems cannot exchange two folders in one step. So there are two, and `Recover`
// takes the second after a crash between them.
absl::StatusOr<fs::path> Upload::CommitAsModel() {
  constexpr std::string_view kAction = "cannot store the upload";
  const fs::path complete = staging_ / kCompleteFolder / name_;
  SENNIT_RETURN_IF_ERROR(SyncTree(folder()));
  SENNIT_RETURN_IF_ERROR(MoveInto(folder(), complete, kAction));
  SENNIT_RETURN_IF_ERROR(SyncTwoFoldersAbove(complete));
  SENNIT_ASSIGN_OR_RETURN(fs::path replaced, SetAside(model_folder()));
  absl::Status status = MoveInto(complete, model_folder(), kAction);
  if (status.ok()) {
    if (!replaced.empty()) status = SyncTwoFoldersAbove(replaced);
    status.Update(Sync(staging_.parent_path()));
    if (status.ok()) return replaced;
    std::error_code ignored;
    fs::rename(model_folder(), complete, ignored);
  }
  if (!replaced.empty()) MoveBack(replaced, model_folder());
  return status;
}

}  // namespace sennit::server
