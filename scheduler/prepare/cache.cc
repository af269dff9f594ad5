#include "scheduler/prepare/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <vector>

#include "graph/onnx/export.h"

namespace sennit {
namespace {

namespace fs = std::filesystem;

// Nothing else in the folder is ever removed: the user may have named one that holds other things.
constexpr std::string_view kEntryPrefix = "prepared-";
constexpr std::string_view kStagingPrefix = ".sennit-staging-";
// A staging folder this old was left by a child that was killed.
constexpr std::chrono::hours kAbandonedAge{1};

constexpr const char* kGraphFile = "graph.onnx";
constexpr const char* kWeightsFile = "graph.onnx.weights";

std::string EntryName(const std::string& key) { return std::string(kEntryPrefix) + key; }

absl::StatusOr<PreparedModel> OpenEntry(const fs::path& entry) {
  PreparedModel model{FileDescriptor(open((entry / kGraphFile).c_str(), O_RDONLY | O_CLOEXEC)),
                      FileDescriptor(open((entry / kWeightsFile).c_str(), O_RDONLY | O_CLOEXEC))};
  if (!model.graph_file || !model.weights_file) return SystemError("opening " + entry.string());
  SENNIT_RETURN_IF_ERROR(WithContext(model.Import().status(), "reading the prepared model"));
  return model;
}

absl::StatusOr<PreparedModel> WriteEntry(const fs::path& entry, const Graph& graph) {
  SENNIT_RETURN_IF_ERROR(ExportOnnxFiles(graph, entry / kGraphFile));
  SENNIT_ASSIGN_OR_RETURN(PreparedModel model, OpenEntry(entry));
  // Otherwise a power cut could leave a published entry whose weights are zeros.
  if (fdatasync(model.graph_file.get()) != 0 || fdatasync(model.weights_file.get()) != 0) {
    return SystemError("writing " + entry.string());
  }
  return model;
}

size_t EntryBytes(const fs::path& entry) {
  size_t total = 0;
  for (const char* name : {kGraphFile, kWeightsFile}) {
    std::error_code error;
    const size_t size = fs::file_size(entry / name, error);
    if (!error) total += size;
  }
  return total;
}

void RemoveEntry(const fs::path& entry) {
  std::error_code ignored;
  fs::remove_all(entry, ignored);
}

}  // namespace

std::optional<PreparedModel> PreparedCache::Find(const std::string& key) const {
  const fs::path entry = folder_ / EntryName(key);
  absl::StatusOr<PreparedModel> model = OpenEntry(entry);
  if (!model.ok()) {
    RemoveEntry(entry);
    return std::nullopt;
  }
  utimensat(AT_FDCWD, entry.c_str(), nullptr, 0);
  return *std::move(model);
}

absl::StatusOr<PreparedModel> PreparedCache::Store(const std::string& key,
                                                   const Graph& graph) const {
  // The cache may be deleted while the entry is written.
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    absl::StatusOr<PreparedModel> model = Publish(key, graph);
    Evict(key);
    if (model.ok() || attempt == kAttempts) return model;
  }
}

absl::StatusOr<PreparedModel> PreparedCache::Publish(const std::string& key,
                                                     const Graph& graph) const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  std::string staging = (folder_ / kStagingPrefix).string() + "XXXXXX";
  if (mkdtemp(staging.data()) == nullptr) return SystemError("writing to " + folder_.string());
  absl::StatusOr<PreparedModel> model = WriteEntry(staging, graph);
  // This fails if another process got there first. The open files serve either way.
  if (model.ok()) fs::rename(staging, folder_ / EntryName(key), ignored);
  RemoveEntry(staging);
  return model;
}

void PreparedCache::Evict(const std::string& spared_key) const {
  std::vector<std::pair<fs::file_time_type, fs::path>> candidates;
  size_t total = 0;
  std::error_code error;
  for (fs::directory_iterator item(folder_, error); !error && item != fs::directory_iterator();
       item.increment(error)) {
    const std::string name = item->path().filename();
    std::error_code gone;
    const fs::file_time_type used = item->last_write_time(gone);
    if (gone) continue;
    if (name.starts_with(kStagingPrefix)) {
      if (fs::file_time_type::clock::now() - used > kAbandonedAge) RemoveEntry(item->path());
    } else if (name.starts_with(kEntryPrefix) && name.size() == EntryName(spared_key).size()) {
      total += EntryBytes(item->path());
      if (name != EntryName(spared_key)) candidates.emplace_back(used, item->path());
    }
  }
  std::sort(candidates.begin(), candidates.end());
  for (const auto& [used, entry] : candidates) {
    if (total <= max_bytes_) break;
    total -= std::min(total, EntryBytes(entry));
    RemoveEntry(entry);
  }
}

}  // namespace sennit
