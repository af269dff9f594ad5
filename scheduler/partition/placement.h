// Decides which workers run each partition.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scheduler/partition/partitioner.h"

namespace sennit {

// For each partition, the ids of its workers. A backend's workers are dealt out among its
// partitions, so each has a worker to itself if there are enough, and replicas if there are more.
// Dealing starts at `rotation`, so that different models do not all weigh on the same workers.
std::vector<std::vector<int>> PlacePartitions(std::span<const PlannedPartition> partitions,
                                              std::span<const std::string> worker_backends,
                                              size_t rotation);

struct MemoryBudget {
  // More than any machine has, and small enough to add up.
  static constexpr size_t kUnlimited = size_t{1} << 50;

  bool limited() const {
    return std::ranges::any_of(limits, [](size_t limit) { return limit < kUnlimited; });
  }
  size_t Free(size_t worker) const {
    return limits[worker] - std::min(limits[worker], held[worker].total());
  }
  bool Fits(size_t worker, const MemoryNeed& need) const {
    return (held[worker] + need).total() <= limits[worker];
  }

  // Both are by worker.
  std::vector<size_t> limits;
  // What other models take.
  std::vector<MemoryNeed> held;
};

// The same under a limit. The largest partitions go to the workers with the most room, and workers
// that are left over get a replica if one fits. Nothing if some partition fits nowhere.
std::optional<std::vector<std::vector<int>>> PlaceWithinBudget(
    std::span<const PlannedPartition> partitions, std::span<const std::string> worker_backends,
    MemoryBudget budget);

}  // namespace sennit
