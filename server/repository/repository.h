// Which models serve, and how that changes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/scheduler.h"
#include "server/metrics/statistics.h"
#include "server/model/open.h"
#include "server/options.h"
#include "server/repository/folders.h"
#include "server/repository/reaper.h"
#include "server/repository/upload.h"
#include "server/repository/versions.h"

namespace sennit::server {

// A version that serves or has failed, or a model that has neither kind.
struct ModelListing {
  std::string name;
  // For a whole model, the newest that is stored, or 0.
  int64_t version = 0;
  // "ready", "loading" or "unavailable".
  std::string_view state;
  // Why it does not serve, or why its last reload failed.
  std::string reason;
  // Of all versions of the model, since it was last unloaded.
  uint64_t load_failures = 0;
};

// Thread-safe. Changes to one model happen one at a time and block until they are done. A version
// that serves keeps doing so until its replacement is ready.
class Repository {
 public:
  // `on_change` is called, with no lock held, whenever `ready` may have changed.
  Repository(RepositoryFolders folders, const ServerOptions& options, Scheduler& scheduler,
             std::function<void()> on_change);

  // What serves: repository.cc.

  // An empty `version` means the highest that serves.
  absl::StatusOr<std::shared_ptr<const ServedModel>> Find(std::string_view name,
                                                          std::string_view version = {}) const;
  // Here it means all that serve, in ascending order.
  absl::StatusOr<std::vector<std::shared_ptr<const ServedModel>>> FindAll(
      std::string_view name, std::string_view version) const;
  // These are sorted by name and version.
  std::vector<std::shared_ptr<const ServedModel>> served() const;
  std::vector<ModelListing> List() const;
  // `LoadAtStart` has finished, and a worker can run requests. If readiness is strict, every model
  // that was asked for can run too.
  bool ready() const;

  // What clients ask for, if the control mode lets them: control.cc.

  // Follows the model's folder, with `config` in place of its config.pbtxt until the next call.
  // Fails if any version does, though others may serve.
  absl::Status Load(const std::string& name, std::optional<inference::ModelConfig> config = {});
  // `with_members` includes those that nobody named and no other ensemble uses.
  absl::Status Unload(const std::string& name, bool with_members = false);

  absl::StatusOr<std::unique_ptr<Upload>> BeginUpload(const std::string& name) const;
  // Each loads the upload and, only if that works, stores and serves it. This one takes the files
  // of a version, and returns the number that it gave them.
  absl::StatusOr<int64_t> AddVersion(Upload& upload);
  // This one takes a model's whole folder.
  absl::Status ReplaceModel(Upload& upload);

  // What the server does by itself: upkeep.cc.

  // Tries every model that the options ask for. Fails only if they say to exit on an error.
  absl::Status LoadAtStart(const std::stop_token& stop);
  // Follows the folders until `stop`, if the control mode is to poll.
  void Poll(const std::stop_token& stop);
  // Tries again the versions that failed for want of workers, their memory or their backends.
  void LoadThoseShortOfWorkers(const std::stop_token& stop);

 private:
  // Only a model that has had a folder, or that the options name, has one.
  struct Entry {
    // The model's own error, or else that of its newest version that failed.
    absl::Status failure() const;
    // The models that its steps name, in the config that was read last or in one that serves.
    std::set<std::string> members() const;

    VersionSet versions;
    // Why the last load did not get as far as the versions.
    absl::Status error;
    // It was asked for, and has not been unloaded since.
    bool wanted = false;
    // It was asked for by name.
    bool named = false;
    // A client has unloaded it, so only a client loads it again.
    bool unloaded = false;
    std::optional<inference::ModelConfig> config_override;
    // Of the last config that was read.
    std::set<std::string> last_members;
    bool had_settings = false;
    uint64_t load_failures = 0;
  };

  // A model's folder, as it was read for one load.
  struct Source {
    static absl::StatusOr<Source> Read(const std::string& name, const std::filesystem::path& folder,
                                       const std::optional<inference::ModelConfig>& config);

    std::string name;
    std::filesystem::path folder;
    inference::ModelConfig config;
    // Ascending.
    std::vector<int64_t> versions;
    // If so, no file is half copied.
    bool uploaded = false;
  };

  struct Occasion {
    bool named = false;
    // Versions that failed are then tried again even if they have not changed.
    bool by_client = false;
    // Those that wait for this model.
    std::set<std::string> ensembles;
  };

  // Changes: loading.cc.

  // Runs `edit` on a copy of the model's entry, with the sole right to change it, and publishes the
  // copy. Then the ensembles that use the model follow.
  absl::Status Change(const std::string& name, absl::FunctionRef<absl::Status(Entry&)> edit);
  void Publish(const std::string& name, Entry entry, const Entry& before);
  // The wanted ensembles with that member.
  std::vector<std::string> EnsemblesOf(const std::string& member) const;

  // `config` stands in for the stored one.
  absl::StatusOr<Source> ReadSource(const std::string& name,
                                    const std::optional<inference::ModelConfig>& config) const;
  // Loads the model's members, and then the model.
  absl::Status LoadStored(const std::string& name, const Occasion& occasion);
  // Their failures are left for the ensemble's own load to report.
  void LoadMembers(const Source& source, Occasion occasion);
  // Brings `entry` in line with the model's folder.
  absl::Status Reload(const std::string& name, Entry& entry) const;
  absl::Status FollowSource(const Source& source, Entry& entry) const;
  absl::Status CheckForCycle(const std::string& name, const std::string& member) const;
  // Of all that the version is made from.
  Stamp StampOf(const Source& source, int64_t version) const;
  absl::StatusOr<std::shared_ptr<const ServedModel>> Open(
      const Source& source, int64_t version, const std::filesystem::path& version_folder,
      const Entry& entry) const;

  absl::Status CheckControlMode() const;
  std::set<std::string> NamesAtStart() const;
  // The stamp of each stored model's folders.
  absl::StatusOr<std::map<std::string, Stamp>> Survey() const;
  void FollowFolder(const std::string& name);
  // A copy. Empty for an unknown name.
  Entry EntryOf(std::string_view name) const;

  const RepositoryFolders folders_;
  const RepositoryOptions options_;
  const ModelContext context_;
  const std::function<void()> on_change_;
  std::atomic<bool> started_ = false;
  // For `Poll` alone, once started: what `Survey` gave when each model was last loaded.
  std::map<std::string, Stamp> followed_;

  mutable std::mutex mutex_;
  std::condition_variable change_ended_;
  std::set<std::string, std::less<>> changing_;
  // Those that are to load at the start, until they have been tried.
  std::set<std::string, std::less<>> awaited_;
  std::map<std::string, Entry, std::less<>> entries_;
  // Those that polling has queued a load for.
  std::set<std::string> following_;

  Reaper reaper_;
};

}  // namespace sennit::server
