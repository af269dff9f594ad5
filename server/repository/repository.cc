#include "server/repository/repository.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_replace.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

// A folder that cannot be read would otherwise pass for an empty one.
absl::Status ExplainMissing(const std::filesystem::path& folder, const absl::Status& missing) {
  if (access(folder.c_str(), R_OK | X_OK) == 0 || errno == ENOENT) return missing;
  return SystemError("cannot read " + folder.string());
}

}  // namespace

// The sole right to change one model.
class Repository::Change {
 public:
  Change(Repository& repository, const std::string& name) : repository_(repository), name_(name) {
    std::unique_lock lock(repository_.mutex_);
    repository_.change_ended_.wait(lock, [&] { return repository_.changing_.insert(name).second; });
  }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    const std::lock_guard lock(repository_.mutex_);
    repository_.changing_.erase(name_);
    repository_.change_ended_.notify_all();
  }

 private:
  Repository& repository_;
  const std::string& name_;
};

Repository::Repository(std::filesystem::path root, Scheduler& scheduler, ModelOptions model_options,
                       size_t response_cache_bytes)
    : root_(std::move(root)),
      scheduler_(scheduler),
      context_{.scheduler = scheduler,
               .options = std::move(model_options),
               .find = std::bind_front(&Repository::Find, this),
               .cache = std::make_shared<ResponseCache>(response_cache_bytes)} {
  Upload::RemoveAbandoned(root_);
}

void Repository::LoadAll(const std::stop_token& stop) {
  const std::vector<std::string> names = StoredModels(root_);
  if (names.empty()) {
    LogInfo(absl::StrFormat("the repository is empty; use `sennit deploy`, or put a model at %s",
                            (root_ / "NAME/1" / kModelFile).string()));
  }
  for (const std::string& name : names) {
    if (stop.stop_requested()) return;
    Load(name).IgnoreError();
  }
  loaded_all_ = true;
}

void Repository::LoadThoseShortOfWorkers(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // A load that is under way may yet fail for want of the worker that has just joined.
  std::set<std::string> names = short_of_workers_;
  names.insert(changing_.begin(), changing_.end());
  lock.unlock();
  for (const std::string& name : names) {
    if (stop.stop_requested()) return;
    const Change change(*this, name);
    lock.lock();
    const bool wanted = short_of_workers_.erase(name) > 0;
    lock.unlock();
    if (wanted) LoadNewest(name).IgnoreError();
  }
}

absl::Status Repository::Load(const std::string& name) {
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  const Change change(*this, name);
  return LoadNewest(name);
}

absl::Status Repository::LoadNewest(const std::string& name) {
  const std::filesystem::path folder = root_ / name;
  if (std::error_code error; !std::filesystem::is_directory(folder, error)) {
    return Error(absl::StatusCode::kNotFound, "the repository has no model '%s'", name);
  }
  const int64_t version = NewestVersion(folder);
  absl::StatusOr<ServedModel> model =
      version == 0 ? ExplainMissing(folder, Invalid("it has no version; put the file at %s/1/%s",
                                                    name, kModelFile))
                   : Open(name, version, folder / std::to_string(version));
  if (model.ok()) {
    Serve(*std::move(model));
    return absl::OkStatus();
  }
  absl::Status error = WithContext(model.status(), absl::StrFormat("cannot load '%s'", name));
  LogError(std::string(error.message()));
  const std::lock_guard lock(mutex_);
  reasons_[name] = Printable(std::string(model.status().message()));
  if (absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
      absl::IsUnimplemented(error)) {
    short_of_workers_.insert(name);
  }
  return error;
}

absl::Status Repository::Unload(const std::string& name) {
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  const Change change(*this, name);
  std::unique_lock lock(mutex_);
  short_of_workers_.erase(name);
  const auto unloaded = served_.extract(name);
  if (unloaded.empty()) return absl::OkStatus();
  reasons_[name] = "unloaded";
  lock.unlock();
  LogInfo(absl::StrFormat("unloaded '%s'", name));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Repository::Install(const std::string& name, Upload& upload,
                                            int64_t lowest_version) {
  SENNIT_RETURN_IF_ERROR(CheckModelName(name));
  const Change change(*this, name);
  const int64_t version = std::max(lowest_version, NewestVersion(root_ / name) + 1);
  absl::StatusOr<ServedModel> model = Open(name, version, upload.folder());
  const absl::Status status = model.ok() ? upload.Commit(root_ / name, version) : model.status();
  if (!status.ok()) {
    // The staging folder means nothing to the caller.
    const std::string message = absl::StrFormat(
        "cannot deploy '%s': %s", name,
        absl::StrReplaceAll(status.message(), {{upload.folder().string() + "/", ""}}));
    LogError(message);
    return absl::Status(status.code(), message);
  }
  Serve(*std::move(model));
  return version;
}

absl::StatusOr<ServedModel> Repository::Open(const std::string& name, int64_t version,
                                             const std::filesystem::path& version_folder) const {
  if (!ParseVersion(std::to_string(version))) return Invalid("version %d is too high", version);
  ModelSource source{.name = name, .version = version, .folders = {root_ / name, version_folder}};
  SENNIT_ASSIGN_OR_RETURN(source.config, ReadConfig(source.folders.model));
  return OpenModel(source, context_);
}

void Repository::Serve(ServedModel model) {
  const std::string message =
      absl::StrFormat("serving '%s' version %d in %d partition(s)", model.name, model.version,
                      model.model->partitions().size());
  // Released after the lock, as it may have to leave the workers.
  std::shared_ptr<const ServedModel> previous;
  {
    const std::lock_guard lock(mutex_);
    reasons_.erase(model.name);
    short_of_workers_.erase(model.name);
    std::shared_ptr<const ServedModel>& slot = served_[model.name];
    model.statistics =
        slot && slot->version == model.version ? slot->statistics : std::make_shared<Statistics>();
    previous = std::exchange(slot, std::make_shared<const ServedModel>(std::move(model)));
  }
  LogInfo(message);
}

absl::StatusOr<std::shared_ptr<const ServedModel>> Repository::Find(
    std::string_view name, std::string_view version) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = served_.find(name); found != served_.end()) {
    if (version.empty() || ParseVersion(version) == found->second->version) return found->second;
    // Clients of Triton match the first words.
    return Error(absl::StatusCode::kNotFound,
                 "Request for unknown model: '%s' serves version %d, not '%s'", name,
                 found->second->version, version);
  }
  const auto reason = reasons_.find(name);
  if (changing_.contains(name) || (!loaded_all_ && reason == reasons_.end())) {
    return Error(absl::StatusCode::kUnavailable, "model '%s' is not loaded yet", name);
  }
  return Error(absl::StatusCode::kNotFound, "Request for unknown model: '%s' %s", name,
               reason == reasons_.end() ? "is not loaded" : "is unavailable: " + reason->second);
}

std::vector<std::shared_ptr<const ServedModel>> Repository::served() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<const ServedModel>> models;
  models.reserve(served_.size());
  for (const auto& [name, model] : served_) models.push_back(model);
  return models;
}

std::vector<ModelListing> Repository::List() const {
  std::map<std::string, int64_t> versions;
  for (const std::string& name : StoredModels(root_)) versions[name] = NewestVersion(root_ / name);

  const std::lock_guard lock(mutex_);
  for (const auto& [name, model] : served_) versions[name] = model->version;
  std::vector<ModelListing> listings;
  for (const auto& [name, version] : versions) {
    ModelListing listing{.name = name, .version = version, .state = "unavailable"};
    if (const auto found = reasons_.find(name); found != reasons_.end()) {
      listing.reason = found->second;
    }
    if (const auto served = served_.find(name); served != served_.end()) {
      const std::string trouble = served->second->model->trouble();
      if (trouble.empty()) {
        listing.state = "ready";
      } else {
        listing.reason = Printable(trouble);
      }
    } else if (changing_.contains(name) || (!loaded_all_ && listing.reason.empty())) {
      listing.state = "loading";
    } else if (listing.reason.empty()) {
      listing.reason = "not loaded";
    }
    listings.push_back(std::move(listing));
  }
  return listings;
}

}  // namespace sennit::server
