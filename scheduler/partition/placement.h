// Decides which workers run each partition.
#pragma once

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

}  // namespace sennit
