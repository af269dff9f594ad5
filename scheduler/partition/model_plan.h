// Partitioning and placement together, within the workers' memory.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheduler/partition/partitioner.h"
#include "scheduler/partition/placement.h"

namespace sennit {

struct PlanRequest {
  const Graph& graph;
  const GraphCost& cost;
  std::span<const BackendSupport> backends;
  // By worker id.
  std::span<const std::string> worker_backends;
  // See `PartitionGraph` and `PlacePartitions`.
  int max_partitions = 0;
  size_t rotation = 0;
};

struct ModelPlan {
  std::vector<PlannedPartition> partitions;
  // For each partition, the ids of its workers.
  std::vector<std::vector<int>> placement;
};

// A pure function. Under a budget, a model that fits on no worker gets the fewest cuts that make it
// fit. If none do, the error is RESOURCE_EXHAUSTED and says what is needed and what there is.
absl::StatusOr<ModelPlan> PlanModel(const PlanRequest& request, const MemoryBudget& budget);

}  // namespace sennit
