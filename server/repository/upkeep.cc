// The loads that no client asks for.
#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/repository/layout.h"
#include "server/repository/repository.h"
#include "server/sleep.h"
#include "server/task_pool.h"

namespace sennit::server {
namespace {

using Stamps = std::map<std::string, Stamp>;

// So that a slow model holds up no other, while memory holds a bounded number of loads.
constexpr unsigned kConcurrentLoads = 4;
// How long a folder that has changed must lie still before polling takes it for a finished copy.
constexpr std::chrono::milliseconds kStillness{1000};

// A model with no folder has the empty stamp.
Stamp StampIn(const Stamps& stamps, const std::string& name) {
  const auto found = stamps.find(name);
  return found == stamps.end() ? Stamp() : found->second;
}

std::set<std::string> NamesThatDiffer(const Stamps& a, const Stamps& b) {
  std::set<std::string> names;
  for (const Stamps* stamps : {&a, &b}) {
    for (const auto& [name, stamp] : *stamps) {
      if (StampIn(a, name) != StampIn(b, name)) names.insert(name);
    }
  }
  return names;
}

bool IsShortOfWorkers(const std::pair<const int64_t, VersionSet::Failed>& version) {
  const absl::Status& error = version.second.error;
  return absl::IsResourceExhausted(error) || absl::IsUnavailable(error) ||
         absl::IsUnimplemented(error);
}

}  // namespace

std::set<std::string> Repository::NamesAtStart() const {
  std::set<std::string> names(options_.load_models.begin(), options_.load_models.end());
  if (names.erase("*") > 0 || options_.control != ModelControl::kExplicit) {
    names.merge(folders_.ModelNames().value_or(std::set<std::string>()));
  }
  return names;
}

absl::Status Repository::LoadAtStart(const std::stop_token& stop) {
  if (options_.control == ModelControl::kPoll) followed_ = Survey().value_or(Stamps());
  std::set<std::string> names = NamesAtStart();
  if (names.empty() && options_.control != ModelControl::kExplicit) {
    LogInfo(
        absl::StrFormat("the repository is empty; use `sennit deploy`, put a model at %s, or serve "
                        "a loose file with `sennit serve FILE`",
                        (folders_.roots().front() / "NAME/1" / kModelFile).string()));
  }
  {
    const std::lock_guard lock(mutex_);
    awaited_ = {names.begin(), names.end()};
  }
  {
    TaskPool loaders(kConcurrentLoads);
    for (const std::string& name : names) {
      loaders.Submit([&] {
        const bool named = std::ranges::count(options_.load_models, name) > 0;
        if (!stop.stop_requested()) LoadStored(name, {.named = named}).IgnoreError();
      });
    }
  }
  if (stop.stop_requested()) return absl::OkStatus();

  std::erase_if(names, [&](const std::string& name) { return EntryOf(name).failure().ok(); });
  if (!names.empty() && options_.temporary) {
    return Invalid("cannot serve '%s': %s", *names.begin(),
                   EntryOf(*names.begin()).failure().message());
  }
  if (!names.empty() && options_.exit_on_error) {
    return Invalid("cannot load '%s', and --exit-on-error is set", absl::StrJoin(names, "', '"));
  }
  started_ = true;
  return absl::OkStatus();
}

absl::StatusOr<Stamps> Repository::Survey() const {
  SENNIT_ASSIGN_OR_RETURN(const std::set<std::string> names, folders_.ModelNames());
  Stamps stamps;
  for (const std::string& name : names) {
    Stamp& stamp = stamps[name];
    for (const std::filesystem::path& root : folders_.roots()) {
      std::error_code error;
      stamp.AddText(std::filesystem::exists(root / name, error) ? "present" : "absent");
      stamp.AddFiles(root / name);
    }
  }
  return stamps;
}

void Repository::Poll(const std::stop_token& stop) {
  if (options_.control != ModelControl::kPoll) return;
  TaskPool loaders(kConcurrentLoads);
  while (SleepUnlessStopped(stop, options_.poll_interval)) {
    const absl::StatusOr<Stamps> seen = Survey();
    if (!seen.ok()) {
      LogWarningOnce(absl::StrFormat("cannot poll: %s", seen.status().message()));
      continue;
    }
    const std::set<std::string> changed = NamesThatDiffer(*seen, followed_);
    if (changed.empty() || !SleepUnlessStopped(stop, kStillness)) continue;
    const absl::StatusOr<Stamps> later = Survey();
    const std::lock_guard lock(mutex_);
    for (const std::string& name : changed) {
      const Stamp stamp = StampIn(*seen, name);
      if (!later.ok() || StampIn(*later, name) != stamp) continue;
      if (!following_.insert(name).second) continue;
      followed_[name] = stamp;
      if (stamp == Stamp()) followed_.erase(name);
      loaders.Submit([this, name, &stop] {
        if (!stop.stop_requested()) FollowFolder(name);
        const std::lock_guard guard(mutex_);
        following_.erase(name);
      });
    }
  }
}

// A load never takes away the last version that serves. Removing its folder does, when polling.
void Repository::FollowFolder(const std::string& name) {
  const absl::StatusOr<std::filesystem::path> folder = folders_.Locate(name);
  if (absl::IsNotFound(folder.status())) {
    return Change(name,
                  [](Entry& entry) {
                    entry = {};
                    return absl::OkStatus();
                  })
        .IgnoreError();
  }
  if (LoadStored(name, {}).ok() || !folder.ok()) return;
  Change(name, [&](Entry& entry) {
    const absl::StatusOr<Source> source = ReadSource(name, std::nullopt);
    if (!source.ok() || !entry.versions.failed.empty()) return absl::OkStatus();
    std::erase_if(entry.versions.serving, [&](const auto& version) {
      return std::ranges::count(source->versions, version.first) == 0;
    });
    return absl::OkStatus();
  }).IgnoreError();
}

void Repository::LoadThoseShortOfWorkers(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // A load that is under way may yet fail for want of the worker that has just joined.
  std::set<std::string> names(changing_.begin(), changing_.end());
  for (const auto& [name, entry] : entries_) {
    if (std::ranges::any_of(entry.versions.failed, IsShortOfWorkers)) names.insert(name);
  }
  lock.unlock();
  for (const std::string& name : names) {
    if (stop.stop_requested()) return;
    Change(name, [&](Entry& entry) {
      const bool any = std::erase_if(entry.versions.failed, IsShortOfWorkers) > 0;
      return any ? Reload(name, entry) : absl::OkStatus();
    }).IgnoreError();
  }
}

}  // namespace sennit::server
