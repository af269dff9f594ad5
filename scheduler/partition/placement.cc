#include "scheduler/partition/placement.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace sennit {

std::vector<std::vector<int>> PlacePartitions(std::span<const PlannedPartition> partitions,
                                              std::span<const std::string> worker_backends,
                                              size_t rotation) {
  struct Kind {
    std::vector<size_t> partitions;
    std::vector<int> workers;
  };
  std::map<std::string, Kind> kinds;
  for (size_t i = 0; i < partitions.size(); ++i) {
    kinds[partitions[i].backend].partitions.push_back(i);
  }
  for (int id = 0; id < std::ssize(worker_backends); ++id) {
    kinds[worker_backends[id]].workers.push_back(id);
  }

  std::vector<std::vector<int>> placement(partitions.size());
  for (const auto& [backend, kind] : kinds) {
    if (kind.partitions.empty()) continue;
    for (size_t i = 0; i < std::max(kind.partitions.size(), kind.workers.size()); ++i) {
      placement[kind.partitions[i % kind.partitions.size()]].push_back(
          kind.workers[(i + rotation) % kind.workers.size()]);
    }
  }
  for (std::vector<int>& workers : placement) std::sort(workers.begin(), workers.end());
  return placement;
}

std::optional<std::vector<std::vector<int>>> PlaceWithinBudget(
    std::span<const PlannedPartition> partitions, std::span<const std::string> worker_backends,
    MemoryBudget budget) {
  std::vector<std::vector<int>> placement(partitions.size());
  std::vector<int> hosted(worker_backends.size());
  // Among the workers that have at most `most_hosted` partitions, one with the fewest.
  const auto place = [&](size_t index, int most_hosted) {
    const PlannedPartition& partition = partitions[index];
    const auto load = [&](int id) { return std::pair(hosted[id], budget.held[id].total()); };
    std::optional<int> best;
    for (int id = 0; id < std::ssize(worker_backends); ++id) {
      if (worker_backends[id] != partition.backend || hosted[id] > most_hosted) continue;
      if (budget.Fits(id, partition.memory) && (!best || load(id) < load(*best))) best = id;
    }
    if (!best) return false;
    placement[index].push_back(*best);
    budget.held[*best] = budget.held[*best] + partition.memory;
    ++hosted[*best];
    return true;
  };

  std::vector<size_t> largest_first(partitions.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::sort(largest_first.begin(), largest_first.end(), [&](size_t a, size_t b) {
    return std::pair(partitions[b].memory.total(), a) < std::pair(partitions[a].memory.total(), b);
  });
  for (const size_t index : largest_first) {
    if (!place(index, static_cast<int>(partitions.size()))) return std::nullopt;
  }
  for (bool replicated = true; replicated;) {
    replicated = false;
    for (const size_t index : largest_first) replicated = place(index, 0) || replicated;
  }
  for (std::vector<int>& workers : placement) std::sort(workers.begin(), workers.end());
  return placement;
}

}  // namespace sennit
