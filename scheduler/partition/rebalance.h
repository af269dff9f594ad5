// Adjusts a placement to the workers that there are now, and moves as little as it can.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scheduler/partition/placement.h"

namespace sennit {

// A pure function that takes one step; after a few, it changes nothing more. A partition with no
// worker gets one, if need be in place of another's replica, and a worker with no partition gets a
// replica. Nothing is returned if some partition fits nowhere. `budget` leaves this model out.
//
// If `settled`, every worker has loaded what `placement` gives it. Then a worker with several
// partitions gives up those that another has too, and replicas are evened out. No step takes a
// partition from all the workers that had it, so a move is an addition and then a removal.
std::optional<std::vector<std::vector<int>>> Rebalance(std::span<const PlannedPartition> partitions,
                                                       std::span<const std::string> worker_backends,
                                                       const MemoryBudget& budget,
                                                       std::vector<std::vector<int>> placement,
                                                       bool settled);

}  // namespace sennit
