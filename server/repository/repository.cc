// What serves, as requests and listings see it.
#include "server/repository/repository.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/core/status.h"
#include "server/log.h"
#include "server/repository/layout.h"

namespace sennit::server {
namespace {

std::string ReasonFor(const absl::Status& error) { return Printable(std::string(error.message())); }

// `whole` describes the model, and is where each version's listing starts from.
void ListVersions(const VersionSet& versions, const ModelListing& whole,
                  std::vector<ModelListing>& listings) {
  std::map<int64_t, ModelListing> rows;
  for (const auto& [version, failed] : versions.failed) {
    ModelListing& row = rows.try_emplace(version, whole).first->second;
    if (row.reason.empty()) row.reason = ReasonFor(failed.error);
  }
  for (const auto& [version, serving] : versions.serving) {
    ModelListing& row = rows.try_emplace(version, whole).first->second;
    const std::string trouble = serving.model->model->trouble();
    row.state = trouble.empty() ? "ready" : "unavailable";
    if (!trouble.empty()) row.reason = Printable(trouble);
  }
  for (auto& [version, row] : rows) {
    row.version = version;
    listings.push_back(std::move(row));
  }
}

}  // namespace

Repository::Repository(RepositoryFolders folders, const ServerOptions& options,
                       Scheduler& scheduler, std::function<void()> on_change)
    : folders_(std::move(folders)),
      options_(options.repository),
      context_{.scheduler = scheduler,
               .options = options.models,
               .find = std::bind_front(&Repository::Find, this),
               .cache = std::make_shared<ResponseCache>(options.response_cache_bytes)},
      on_change_(std::move(on_change)) {
  for (const std::filesystem::path& root : folders_.roots()) Upload::Recover(root);
  awaited_.merge(NamesAtStart());
}

absl::Status Repository::Entry::failure() const {
  if (!error.ok() || versions.failed.empty()) return error;
  return versions.failed.rbegin()->second.error;
}

Repository::Entry Repository::EntryOf(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  return found == entries_.end() ? Entry() : found->second;
}

absl::StatusOr<std::shared_ptr<const ServedModel>> Repository::Find(
    std::string_view name, std::string_view version) const {
  // Clients of Triton match these words.
  constexpr std::string_view kUnknown = "Request for unknown model";
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  const Entry* entry = found == entries_.end() ? nullptr : &found->second;
  if (entry != nullptr && !entry->versions.serving.empty()) {
    const auto& serving = entry->versions.serving;
    if (version.empty()) return serving.rbegin()->second.model;
    const auto exact = serving.find(ParseVersion(version).value_or(0));
    if (exact != serving.end()) return exact->second.model;
    std::vector<int64_t> numbers;
    numbers.reserve(serving.size());
    for (const auto& [number, model] : serving) numbers.push_back(number);
    return Error(absl::StatusCode::kNotFound, "%s: '%s' serves version %s, not '%s'", kUnknown,
                 name, absl::StrJoin(numbers, ", "), version);
  }
  if (changing_.contains(name) || awaited_.contains(name)) {
    return Error(absl::StatusCode::kUnavailable, "model '%s' is not loaded yet", name);
  }
  if (entry == nullptr || entry->failure().ok()) {
    return Error(absl::StatusCode::kNotFound, "%s: '%s' is not loaded", kUnknown, name);
  }
  return Error(absl::StatusCode::kNotFound, "%s: '%s' is unavailable: %s", kUnknown, name,
               ReasonFor(entry->failure()));
}

std::vector<std::shared_ptr<const ServedModel>> Repository::served() const {
  std::vector<std::shared_ptr<const ServedModel>> models;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    for (const auto& [version, serving] : entry.versions.serving) models.push_back(serving.model);
  }
  return models;
}

absl::StatusOr<std::vector<std::shared_ptr<const ServedModel>>> Repository::FindAll(
    std::string_view name, std::string_view version) const {
  SENNIT_ASSIGN_OR_RETURN(const auto found, Find(name, version));
  if (!version.empty()) return std::vector{found};
  std::vector<std::shared_ptr<const ServedModel>> models = served();
  std::erase_if(models, [&](const auto& model) { return model->name != name; });
  return models;
}

std::vector<ModelListing> Repository::List() const {
  std::map<std::string, int64_t> newest;
  for (const std::string& name : folders_.ModelNames().value_or(std::set<std::string>())) {
    const auto folder = folders_.Locate(name);
    const auto versions = folder.ok() ? StoredVersions(*folder) : folder.status();
    newest[name] = versions.ok() && !versions->empty() ? versions->back() : 0;
  }

  // Models are asked with no lock held, as an ensemble looks up its members.
  std::unique_lock lock(mutex_);
  const auto entries = entries_;
  auto under_way = changing_;
  under_way.insert(awaited_.begin(), awaited_.end());
  lock.unlock();

  for (const auto& [name, entry] : entries) {
    if (entry.wanted) newest.try_emplace(name, 0);
  }
  const Entry untried;
  std::vector<ModelListing> listings;
  for (const auto& [name, version] : newest) {
    const auto found = entries.find(name);
    const Entry& entry = found == entries.end() ? untried : found->second;
    const bool loading = under_way.contains(name);
    ModelListing whole{name, version, loading ? "loading" : "unavailable", ReasonFor(entry.error),
                       entry.load_failures};
    if (!entry.versions.serving.empty() || !entry.versions.failed.empty()) {
      ListVersions(entry.versions, whole, listings);
      continue;
    }
    if (!loading && entry.error.ok()) whole.reason = &entry == &untried ? "not loaded" : "unloaded";
    listings.push_back(std::move(whole));
  }
  return listings;
}

bool Repository::ready() const {
  if (!started_ || !context_.scheduler.ready()) return false;
  if (!options_.strict_readiness) return true;
  const auto can_run = [](const auto& version) { return version->model->ready(); };
  if (!std::ranges::all_of(served(), can_run)) return false;
  const std::lock_guard lock(mutex_);
  return std::ranges::none_of(entries_, [](const auto& item) {
    return item.second.wanted && item.second.versions.serving.empty();
  });
}

}  // namespace sennit::server
