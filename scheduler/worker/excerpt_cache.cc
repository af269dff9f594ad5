#include "scheduler/worker/excerpt_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "graph/core/status.h"
#include "scheduler/transport/excerpt.h"

namespace sennit {
namespace {

// Nothing else in the folder is ever removed. Unfinished files have it too, so those that a killed
// worker leaves behind age out like entries.
constexpr std::string_view kExcerptPrefix = "sennit-excerpt-";
constexpr size_t kDigestLength = 64;
constexpr uint64_t kLargestFile = uint64_t{1} << 44;

bool HoldsExcerpt(const FileDescriptor& file, const wire::Excerpt& excerpt) {
  struct stat facts{};
  return fstat(file.get(), &facts) == 0 && std::cmp_equal(facts.st_size, excerpt.file_size()) &&
         DigestExcerpt(file, excerpt).value_or("") == excerpt.digest();
}

bool WriteAt(const FileDescriptor& file, std::string_view bytes, size_t offset) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(file.get(), &bytes[done], bytes.size() - done, offset + done);
    if (count < 0) return false;
    done += count;
  }
  return true;
}

}  // namespace

absl::Status CheckExcerpt(const wire::Excerpt& excerpt) {
  const std::string& digest = excerpt.digest();
  if (digest.size() != kDigestLength ||
      digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Invalid("a file's digest is not a SHA-256");
  }
  const uint64_t size = excerpt.file_size();
  if (size > kLargestFile) return Invalid("a file of %d bytes is too large", size);
  uint64_t end = 0;
  for (const wire::Excerpt::Range& range : excerpt.ranges()) {
    if (range.offset() < end || range.offset() > size || range.size() > size - range.offset()) {
      return Invalid("a file's ranges are out of order, or outside it");
    }
    end = range.offset() + range.size();
  }
  return absl::OkStatus();
}

std::optional<FileDescriptor> ExcerptCache::Find(const wire::Excerpt& excerpt) const {
  const std::filesystem::path entry = EntryPath(excerpt.digest());
  FileDescriptor file(open(entry.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  if (!HoldsExcerpt(file, excerpt)) {
    unlink(entry.c_str());
    return std::nullopt;
  }
  futimens(file.get(), nullptr);
  return file;
}

absl::StatusOr<FileDescriptor> ExcerptCache::Store(const wire::Excerpt& excerpt,
                                                   Source source) const {
  size_t total = 0;
  for (const wire::Excerpt::Range& range : excerpt.ranges()) total += range.size();
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  MakeRoom(total);

  const std::string action = "writing to the worker's cache folder " + folder_.string();
  std::string staging = EntryPath("partial-XXXXXX");
  FileDescriptor file(mkostemp(staging.data(), O_CLOEXEC));
  const absl::Cleanup remove_staging = [&] { unlink(staging.c_str()); };
  absl::Status written;
  if (!file || ftruncate(file.get(), excerpt.file_size()) != 0) written = SystemError(action);

  std::string_view unread;
  for (const wire::Excerpt::Range& range : excerpt.ranges()) {
    for (size_t done = 0; done < range.size();) {
      if (unread.empty()) {
        SENNIT_ASSIGN_OR_RETURN(unread, source());
      }
      const std::string_view piece = unread.substr(0, range.size() - done);
      if (written.ok() && !WriteAt(file, piece, range.offset() + done)) {
        written = SystemError(action);
      }
      unread.remove_prefix(piece.size());
      done += piece.size();
    }
  }
  SENNIT_RETURN_IF_ERROR(written);
  if (!unread.empty() || !HoldsExcerpt(file, excerpt)) {
    return absl::DataLossError("a file that the worker was sent does not match its digest");
  }
  // It need not reach the disk first, since `Find` trusts nothing. If this fails, the file serves.
  std::filesystem::rename(staging, EntryPath(excerpt.digest()), ignored);
  return file;
}

std::filesystem::path ExcerptCache::EntryPath(std::string_view name) const {
  return folder_ / absl::StrFormat("%s%s", kExcerptPrefix, name);
}

void ExcerptCache::MakeRoom(size_t bytes) const {
  // When each was used, and what it takes on disk.
  std::vector<std::tuple<std::filesystem::file_time_type, size_t, std::filesystem::path>> entries;
  size_t total = bytes;
  std::error_code error;
  for (std::filesystem::directory_iterator item(folder_, error); !error && item != end(item);
       item.increment(error)) {
    if (!item->path().filename().string().starts_with(kExcerptPrefix)) continue;
    std::error_code gone;
    const std::filesystem::file_time_type used = item->last_write_time(gone);
    struct stat facts{};
    if (gone || stat(item->path().c_str(), &facts) != 0) continue;
    entries.emplace_back(used, facts.st_blocks * S_BLKSIZE, item->path());
    total += facts.st_blocks * S_BLKSIZE;
  }
  std::sort(entries.begin(), entries.end());
  for (const auto& [used, size, path] : entries) {
    if (total <= max_bytes_) break;
    total -= size;
    unlink(path.c_str());
  }
}

}  // namespace sennit
