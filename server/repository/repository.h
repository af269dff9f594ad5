// Which models serve, and how that changes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/scheduler.h"
#include "server/metrics/statistics.h"
#include "server/model/open.h"
#include "server/repository/upload.h"

namespace sennit::server {

struct ModelListing {
  std::string name;
  // The version that serves, or else the newest. 0 if there is none.
  int64_t version = 0;
  // "ready", "loading" or "unavailable".
  std::string_view state;
  // Why the model does not serve, or why its last reload failed.
  std::string reason;
};

// Thread-safe. Changes to one model happen one at a time and block until they are done. The
// version that serves keeps doing so until another is ready, and a failed change leaves it alone.
class Repository {
 public:
  Repository(std::filesystem::path root, Scheduler& scheduler, ModelOptions model_options,
             size_t response_cache_bytes);

  // Loads every stored model. Those that fail are logged and listed as unavailable.
  void LoadAll(const std::stop_token& stop);
  // Tries again the stored models whose last load failed for want of workers, their memory or
  // their backends.
  void LoadThoseShortOfWorkers(const std::stop_token& stop);
  // `LoadAll` has finished, and a worker can run requests.
  bool ready() const { return loaded_all_ && scheduler_.ready(); }

  // Serves the newest stored version.
  absl::Status Load(const std::string& name);
  absl::Status Unload(const std::string& name);

  absl::StatusOr<std::unique_ptr<Upload>> BeginUpload() const { return Upload::Begin(root_); }
  // Loads the upload and, only if that works, stores and serves it. Returns its version: the first
  // from `lowest_version` up that is newer than all that are stored.
  absl::StatusOr<int64_t> Install(const std::string& name, Upload& upload,
                                  int64_t lowest_version = 1);

  // An empty `version` means the one that serves.
  absl::StatusOr<std::shared_ptr<const ServedModel>> Find(std::string_view name,
                                                          std::string_view version = {}) const;
  // Both are sorted by name.
  std::vector<std::shared_ptr<const ServedModel>> served() const;
  std::vector<ModelListing> List() const;

 private:
  class Change;

  // Needs the right to change the model.
  absl::Status LoadNewest(const std::string& name);
  absl::StatusOr<ServedModel> Open(const std::string& name, int64_t version,
                                   const std::filesystem::path& version_folder) const;
  void Serve(ServedModel model);

  const std::filesystem::path root_;
  Scheduler& scheduler_;
  const ModelContext context_;
  std::atomic<bool> loaded_all_ = false;

  mutable std::mutex mutex_;
  std::condition_variable change_ended_;
  std::set<std::string, std::less<>> changing_;
  std::map<std::string, std::shared_ptr<const ServedModel>, std::less<>> served_;
  std::map<std::string, std::string, std::less<>> reasons_;
  std::set<std::string> short_of_workers_;
};

}  // namespace sennit::server
