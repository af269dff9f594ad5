#include "scheduler/partition/islands.h"

#include <algorithm>
#include <utility>

namespace sennit {
namespace {

// What a core computes in the 100 us or so that two more stages take to hand over.
constexpr double kSmallIslandFlops = 5e6;
constexpr double kHostShare = 0.05;
constexpr size_t kFewIslands = 4;

}  // namespace

std::vector<size_t> IslandsToGiveUp(std::span<const Island> islands, double host_flops) {
  double device_flops = 0;
  std::vector<std::pair<double, size_t>> small;
  for (size_t position = 0; position < islands.size(); ++position) {
    const Island& island = islands[position];
    device_flops += island.flops;
    if (!island.pinned && island.flops < kSmallIslandFlops) {
      small.emplace_back(island.flops, position);
    }
  }
  std::ranges::sort(small);

  double allowance = kHostShare * (device_flops + host_flops);
  if (host_flops <= allowance) allowance -= host_flops;
  std::vector<size_t> given_up;
  for (const auto& [flops, position] : small) {
    allowance -= flops;
    if (allowance < 0 && islands.size() - given_up.size() <= kFewIslands) break;
    given_up.push_back(position);
  }
  return given_up;
}

}  // namespace sennit
