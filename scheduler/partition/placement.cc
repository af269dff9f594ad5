#include "scheduler/partition/placement.h"

#include <algorithm>
#include <map>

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

}  // namespace sennit
