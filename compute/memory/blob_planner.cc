#include "compute/memory/blob_planner.h"

#include <algorithm>
#include <numeric>

namespace sennit {

ArenaLayout PlanBlobs(std::span<const Lifetime> blocks) {
  std::vector<size_t> largest_first(blocks.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::sort(largest_first, std::greater(), [&](size_t i) { return blocks[i].size; });

  ArenaLayout layout{.offsets = std::vector<size_t>(blocks.size()), .blob_starts = {}};
  std::vector<std::vector<Lifetime>> tenants;
  for (const size_t index : largest_first) {
    const Lifetime& block = blocks[index];
    const auto clashes = [&](const Lifetime& other) { return block.Overlaps(other); };
    size_t blob = 0;
    while (blob < tenants.size() && std::ranges::any_of(tenants[blob], clashes)) ++blob;
    if (blob == tenants.size()) {
      tenants.emplace_back();
      layout.blob_starts.push_back(layout.size);
      layout.size += AlignUp(block.size);
    }
    tenants[blob].push_back(block);
    layout.offsets[index] = layout.blob_starts[blob];
  }
  return layout;
}

ArenaLayout PlanArena(std::vector<Lifetime> blocks, const MemoryRules& rules) {
  for (Lifetime& block : blocks) block.size = AlignUp(block.size, rules.alignment);
  ArenaLayout by_offsets = PlanOffsets(blocks);
  if (by_offsets.size <= rules.largest_allocation) return by_offsets;
  ArenaLayout by_blobs = PlanBlobs(blocks);
  by_blobs.peak_live_bytes = by_offsets.peak_live_bytes;
  return by_blobs;
}

}  // namespace sennit
