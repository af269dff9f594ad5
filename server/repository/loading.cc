// Bringing one model in line with its folder.
#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graph/core/status.h"
#include "server/config/text.h"
#include "server/log.h"
#include "server/repository/layout.h"
#include "server/repository/repository.h"

namespace sennit::server {
namespace {

std::set<std::string> MembersIn(const inference::ModelConfig& config) {
  std::set<std::string> members;
  for (const auto& step : config.ensemble_scheduling().step()) members.insert(step.model_name());
  return members;
}

// For the end of a message about a failure.
std::string WhatStillServes(const VersionSet& versions) {
  if (versions.serving.empty()) return "";
  const auto& [version, newest] = *versions.serving.rbegin();
  return newest.model->model->ready() ? absl::StrFormat(" (version %d is serving)", version) : "";
}

absl::Status ExplainNoVersion(const std::string& name) {
  if (ParseVersion(name)) {
    return Invalid(
        "it has no version, and seems to be one; give --model-repository the folder that holds the "
        "models, not one model's");
  }
  return Invalid(
      "it has no version, which is a folder named 1, 2 and so on; put the file at %s/1/%s", name,
      kModelFile);
}

// Whether `outcomes` has that version with that outcome.
bool Holds(const auto& outcomes, int64_t version, const auto& outcome) {
  const auto found = outcomes.find(version);
  return found != outcomes.end() && found->second == outcome;
}

// A file of labels that was cut short is as valid as a whole one. This is what gives it away.
absl::Status CheckLabelsAreWhole(const ServedModel& model, const ServedModel& previous) {
  const auto classes = [](const TensorSpec& output) {
    const bool known = output.dims && !output.dims->empty() && output.dims->back().is_number();
    return known ? output.dims->back().number() : 0;
  };
  const auto& outputs = model.model->signature().outputs;
  const auto& old_outputs = previous.model->signature().outputs;
  for (size_t i = 0; i < std::min(outputs.size(), old_outputs.size()); ++i) {
    const int64_t labels = std::ssize(model.labels[i]);
    const bool were_whole =
        std::ssize(previous.labels[i]) >= std::max<int64_t>(classes(old_outputs[i]), 1);
    const bool promised = labels > 0 || !model.config.output(i).label_filename().empty();
    if (were_whole && promised && labels < classes(outputs[i])) {
      return Invalid(
          "output '%s' has %d classes and now just %d labels, so their file seems half copied; "
          "give each class a line",
          outputs[i].name, classes(outputs[i]), labels);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::set<std::string> Repository::Entry::members() const {
  std::set<std::string> all = last_members;
  for (const auto& [version, serving] : versions.serving)
    all.merge(MembersIn(serving.model->config));
  return all;
}

absl::Status Repository::Change(const std::string& name,
                                absl::FunctionRef<absl::Status(Entry&)> edit) {
  {
    std::unique_lock lock(mutex_);
    change_ended_.wait(lock, [&] { return changing_.insert(name).second; });
  }
  Entry before = EntryOf(name);
  Entry entry = before;
  absl::Status status = edit(entry);
  const bool replaced = entry.versions.serving != before.versions.serving;
  const VersionSet after = entry.versions;
  Publish(name, std::move(entry), before);
  on_change_();
  if (!replaced) return status;

  for (const std::string& ensemble : EnsemblesOf(name)) {
    Change(ensemble, [&](Entry& user) {
      return user.wanted ? Reload(ensemble, user) : absl::OkStatus();
    }).IgnoreError();
  }
  for (auto& [version, old] : before.versions.serving) {
    if (!Holds(after.serving, version, old)) reaper_.Release(std::move(old.model));
  }
  return status;
}

// Also logs what is news, and ends the change.
void Repository::Publish(const std::string& name, Entry entry, const Entry& before) {
  std::vector<std::string> failures;
  if (!entry.error.ok() && entry.error != before.error) {
    failures.push_back(absl::StrFormat("cannot load '%s': %s", name, entry.error.message()));
  }
  for (const auto& [version, failed] : entry.versions.failed) {
    if (Holds(before.versions.failed, version, failed)) continue;
    failures.push_back(
        absl::StrFormat("cannot load '%s' version %d: %s", name, version, failed.error.message()));
  }
  entry.load_failures += failures.size();
  const VersionSet versions = entry.versions;
  {
    const std::lock_guard lock(mutex_);
    const bool known = entries_.erase(name) > 0 || awaited_.contains(name);
    if (entry.wanted || (entry.unloaded && known)) entries_[name] = std::move(entry);
    changing_.erase(name);
    awaited_.erase(name);
    change_ended_.notify_all();
  }
  for (const std::string& failure : failures) LogError(failure + WhatStillServes(versions));
  for (const auto& [version, serving] : versions.serving) {
    if (Holds(before.versions.serving, version, serving)) continue;
    LogInfo(absl::StrFormat("serving '%s' version %d in %d partition(s)", name, version,
                            serving.model->model->partitions().size()));
  }
  for (const auto& [version, old] : before.versions.serving) {
    if (versions.serving.contains(version)) continue;
    LogInfo(absl::StrFormat("unloaded '%s' version %d", name, version));
  }
}

std::vector<std::string> Repository::EnsemblesOf(const std::string& member) const {
  std::vector<std::string> ensembles;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    if (entry.wanted && entry.members().contains(member)) ensembles.push_back(name);
  }
  return ensembles;
}

absl::StatusOr<Repository::Source> Repository::Source::Read(
    const std::string& name, const std::filesystem::path& folder,
    const std::optional<inference::ModelConfig>& config) {
  Source source{name, folder};
  SENNIT_ASSIGN_OR_RETURN(source.versions, StoredVersions(folder));
  SENNIT_ASSIGN_OR_RETURN(source.config, config ? *config : ReadConfig(folder));
  // An ensemble's version folder is empty, and git and many copying tools drop those.
  if (source.versions.empty() && source.config.has_ensemble_scheduling()) source.versions = {1};
  return source;
}

absl::StatusOr<Repository::Source> Repository::ReadSource(
    const std::string& name, const std::optional<inference::ModelConfig>& config) const {
  SENNIT_ASSIGN_OR_RETURN(const std::filesystem::path folder, folders_.Locate(name));
  return Source::Read(name, folder, config);
}

absl::Status Repository::LoadStored(const std::string& name, const Occasion& occasion) {
  const absl::StatusOr<Source> source = ReadSource(name, EntryOf(name).config_override);
  if (source.ok()) LoadMembers(*source, occasion);
  return Change(name, [&](Entry& entry) {
    if (absl::IsNotFound(source.status()) && !occasion.named) return source.status();
    if (entry.unloaded && !occasion.by_client) return absl::OkStatus();
    entry.wanted = true;
    entry.named = entry.named || occasion.named;
    if (occasion.by_client) entry.versions.failed.clear();
    return Reload(name, entry);
  });
}

// No change is under way meanwhile, so ensembles that name each other cannot deadlock.
void Repository::LoadMembers(const Source& source, Occasion occasion) {
  occasion.named = false;
  occasion.ensembles.insert(source.name);
  for (const std::string& member : MembersIn(source.config)) {
    if (occasion.ensembles.contains(member) || !CheckModelName(member).ok()) continue;
    // Its own poll replaces it, once its files lie still.
    if (options_.control == ModelControl::kPoll && !EntryOf(member).versions.serving.empty()) {
      continue;
    }
    LoadStored(member, occasion).IgnoreError();
  }
}

absl::Status Repository::Reload(const std::string& name, Entry& entry) const {
  const absl::StatusOr<Source> source = ReadSource(name, entry.config_override);
  entry.error = source.ok() ? FollowSource(*source, entry) : source.status();
  if (!entry.error.ok()) entry.versions.failed.clear();
  const absl::Status failure = entry.failure();
  if (failure.ok()) return absl::OkStatus();
  const std::string version =
      entry.error.ok() ? absl::StrCat(" version ", entry.versions.failed.rbegin()->first) : "";
  return Error(failure.code(), "cannot load '%s'%s: %s%s", name, version, failure.message(),
               WhatStillServes(entry.versions));
}

absl::Status Repository::FollowSource(const Source& source, Entry& entry) const {
  // A copy begins by emptying the file.
  if (std::error_code error; entry.had_settings && !entry.config_override && !source.uploaded &&
                             !entry.versions.serving.empty() &&
                             std::filesystem::file_size(source.folder / kConfigFile, error) == 0) {
    return Invalid("%s has become empty, and seems half copied; to have none, delete it",
                   kConfigFile);
  }
  entry.had_settings = !entry.config_override && source.config.ByteSizeLong() > 0;
  entry.last_members = MembersIn(source.config);
  for (const std::string& member : entry.last_members) {
    SENNIT_RETURN_IF_ERROR(CheckForCycle(source.name, member));
  }
  if (source.versions.empty()) return ExplainNoVersion(source.name);
  const inference::ModelVersionPolicy& policy = source.config.version_policy();
  if (std::ranges::none_of(source.versions,
                           [&](int64_t version) { return PolicyAdmits(policy, version); })) {
    return Invalid("none of the versions that its version_policy names is stored");
  }
  for (const int64_t version : policy.specific().versions()) {
    if (std::ranges::count(source.versions, version) > 0) continue;
    LogWarningOnce(absl::StrFormat(
        "the version_policy of '%s' names version %d, which is not stored", source.name, version));
  }
  entry.versions = FollowPolicy(
      policy, source.versions, entry.versions,
      [&](int64_t version) { return StampOf(source, version); },
      [&](int64_t version) {
        return Open(source, version, source.folder / std::to_string(version), entry);
      });
  return absl::OkStatus();
}

absl::Status Repository::CheckForCycle(const std::string& name, const std::string& member) const {
  std::set<std::string> seen;
  for (std::set<std::string> pending = {member}; !pending.empty();) {
    const std::string next = std::move(pending.extract(pending.begin()).value());
    if (next == name) return Invalid("its step '%s' leads back to the ensemble itself", member);
    if (seen.insert(next).second) pending.merge(EntryOf(next).members());
  }
  return absl::OkStatus();
}

Stamp Repository::StampOf(const Source& source, int64_t version) const {
  Stamp stamp;
  // Unlike the wire format, the text has maps in order.
  stamp.AddText(ConfigText(source.config));
  stamp.AddFiles(source.folder / std::to_string(version));
  stamp.AddFiles(source.folder / kLabelsFile);
  if (!source.config.model_warmup().empty()) stamp.AddFiles(source.folder / "warmup");
  for (const auto& output : source.config.output()) {
    // The name is not checked until the version is opened, and may be that of any folder.
    const std::filesystem::path labels = source.folder / output.label_filename();
    if (std::error_code error; std::filesystem::is_regular_file(labels, error))
      stamp.AddFiles(labels);
  }
  for (const std::string& member : MembersIn(source.config)) {
    const Entry entry = EntryOf(member);
    for (const auto& [number, serving] : entry.versions.serving) {
      stamp.AddText(absl::StrCat(member, "/", number));
      stamp.AddStamp(serving.stamp);
    }
  }
  return stamp;
}

absl::StatusOr<std::shared_ptr<const ServedModel>> Repository::Open(
    const Source& source, int64_t version, const std::filesystem::path& version_folder,
    const Entry& entry) const {
  const auto start = std::chrono::steady_clock::now();
  SENNIT_ASSIGN_OR_RETURN(
      ServedModel model,
      OpenModel({source.name, version, {source.folder, version_folder}, source.config}, context_));
  const auto& serving = entry.versions.serving;
  const auto same = serving.find(version);
  model.statistics =
      same != serving.end() ? same->second.model->statistics : std::make_shared<Statistics>();
  if (!serving.empty() && !source.uploaded) {
    SENNIT_RETURN_IF_ERROR(CheckLabelsAreWhole(model, *serving.rbegin()->second.model));
  }
  model.statistics->RecordLoad(std::chrono::steady_clock::now() - start);
  return std::make_shared<const ServedModel>(std::move(model));
}

}  // namespace sennit::server
