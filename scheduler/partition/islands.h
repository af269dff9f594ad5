// Which stretches of device work between host nodes are not worth their two transfers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sennit {

struct Island {
  double flops = 0;
  // It has a hint to stay, or a node that no host backend has.
  bool pinned = false;
};

// The positions of those that should run on the host, which has `host_flops` already. Small islands
// go, smallest first, as long as the device keeps 95% of the model's work. If it never had that
// much, it gives up 5%. Beyond that they go only while there are many.
std::vector<size_t> IslandsToGiveUp(std::span<const Island> islands, double host_flops);

}  // namespace sennit
