// The plans of one segment, by input shapes.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "compute/executor/plan.h"
#include "compute/executor/segment.h"

namespace sennit {

// Keeps the most recently used. Thread-safe.
class PlanCache {
 public:
  static constexpr size_t kCapacity = 64;

  // All that a plan depends on: the inputs' types and shapes, and the elements that decide shapes.
  static std::string Key(const Segment& segment, std::span<const Tensor> inputs);

  // Null if there is none.
  std::shared_ptr<const Plan> Find(const std::string& key);
  void Insert(const std::string& key, std::shared_ptr<const Plan> plan);

  // Counts the cached plans into `use`.
  void Measure(MemoryUse& use) const;

 private:
  struct Entry {
    std::shared_ptr<const Plan> plan;
    uint64_t last_use;
  };

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
  uint64_t uses_ = 0;
};

}  // namespace sennit
