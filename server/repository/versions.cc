#include "server/repository/versions.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

size_t MostVersions(const inference::ModelVersionPolicy& policy) {
  if (policy.has_all() || policy.has_specific()) return std::numeric_limits<size_t>::max();
  return std::max<size_t>(policy.latest().num_versions(), 1);
}

template <typename Outcome>
bool HasStamp(const std::map<int64_t, Outcome>& outcomes, int64_t version, Stamp stamp) {
  const auto found = outcomes.find(version);
  return found != outcomes.end() && found->second.stamp == stamp;
}

}  // namespace

bool PolicyAdmits(const inference::ModelVersionPolicy& policy, int64_t version) {
  return !policy.has_specific() || std::ranges::count(policy.specific().versions(), version) > 0;
}

VersionSet FollowPolicy(
    const inference::ModelVersionPolicy& policy, std::span<const int64_t> stored,
    const VersionSet& before, absl::FunctionRef<Stamp(int64_t)> stamp,
    absl::FunctionRef<absl::StatusOr<std::shared_ptr<const ServedModel>>(int64_t)> open) {
  VersionSet after;
  const auto keep = [&](int64_t version) {
    const auto old = before.serving.find(version);
    if (old != before.serving.end()) after.serving.insert(*old);
  };
  const auto attempt = [&](int64_t version) {
    const Stamp now = stamp(version);
    if (HasStamp(before.serving, version, now)) return;
    if (HasStamp(before.failed, version, now)) {
      after.failed[version] = before.failed.at(version);
      return;
    }
    absl::StatusOr<std::shared_ptr<const ServedModel>> model = open(version);
    if (model.ok() && stamp(version) != now) {
      model = absl::AbortedError("its files changed while they were read");
    }
    if (model.ok()) {
      after.serving[version] = {*std::move(model), now};
    } else {
      after.failed[version] = {model.status(), now};
    }
  };

  std::set<int64_t, std::greater<>> candidates(stored.begin(), stored.end());
  for (const auto& [version, serving] : before.serving) candidates.insert(version);
  for (const int64_t version : candidates) {
    if (after.serving.size() == MostVersions(policy)) break;
    if (!PolicyAdmits(policy, version)) continue;
    const bool is_stored = std::ranges::count(stored, version) > 0;
    if (is_stored) attempt(version);
    // One that was deleted to make way for a newer one stays until a newer one works.
    if (is_stored || (!after.failed.empty() && after.serving.empty())) keep(version);
  }
  if (after.serving.empty()) after.serving = before.serving;
  return after;
}

}  // namespace sennit::server
