#include "compute/executor/plan_cache.h"

#include <algorithm>

namespace sennit {

std::string PlanCache::Key(const Segment& segment, std::span<const Tensor> inputs) {
  std::string key;
  const auto append = [&key](std::span<const std::byte> bytes) {
    key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    key += {static_cast<char>(inputs[i].type()), static_cast<char>(inputs[i].rank())};
    append(std::as_bytes(std::span(inputs[i].shape())));
    if (segment.inputs[i].decides_shape) append(inputs[i].bytes());
  }
  return key;
}

std::shared_ptr<const Plan> PlanCache::Find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  found->second.last_use = ++uses_;
  return found->second.plan;
}

void PlanCache::Insert(const std::string& key, std::shared_ptr<const Plan> plan) {
  const std::scoped_lock lock(mutex_);
  entries_[key] = {std::move(plan), ++uses_};
  if (entries_.size() <= kCapacity) return;
  entries_.erase(std::min_element(
      entries_.begin(), entries_.end(),
      [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
}

void PlanCache::Measure(MemoryUse& use) const {
  const std::scoped_lock lock(mutex_);
  use.cached_plans += entries_.size();
  for (const auto& [key, entry] : entries_) {
    if (entry.plan->arena_bytes <= use.arena_bytes) continue;
    use.arena_bytes = entry.plan->arena_bytes;
    use.peak_live_bytes = entry.plan->peak_live_bytes;
  }
}

}  // namespace sennit
