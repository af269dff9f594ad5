#include "compute/memory/offset_planner.h"

#include <algorithm>
#include <numeric>

#include "graph/core/buffer.h"

namespace sennit {
namespace {

size_t PeakLiveBytes(std::span<const Lifetime> blocks) {
  // The change in live bytes at each step, modulo 2^64.
  std::vector<size_t> changes(1);
  for (const Lifetime& block : blocks) {
    changes.resize(std::max(changes.size(), block.last + 2));
    changes[block.first] += AlignUp(block.size);
    changes[block.last + 1] -= AlignUp(block.size);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

// Places the blocks in falling order of `priority`, each in the lowest gap that holds it.
ArenaLayout PlaceInOrder(std::span<const Lifetime> blocks, size_t (*priority)(const Lifetime&)) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  // Among equals, the earliest first.
  std::ranges::sort(order, std::greater(), [&](size_t index) {
    return std::pair(priority(blocks[index]), blocks.size() - index);
  });

  struct Placed {
    size_t begin;
    size_t end;
    Lifetime block;
  };
  std::vector<Placed> by_offset;
  ArenaLayout layout{.offsets = std::vector<size_t>(blocks.size())};
  for (const size_t index : order) {
    const Lifetime& block = blocks[index];
    const size_t size = AlignUp(block.size);
    size_t offset = 0;
    for (const Placed& other : by_offset) {
      if (other.begin >= offset + size) break;
      if (block.Overlaps(other.block)) offset = std::max(offset, other.end);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Placed::begin),
                     {offset, offset + size, block});
    layout.offsets[index] = offset;
    layout.size = std::max(layout.size, offset + size);
  }
  return layout;
}

}  // namespace

ArenaLayout PlanOffsets(std::span<const Lifetime> blocks) {
  const size_t peak = PeakLiveBytes(blocks);
  ArenaLayout best = PlaceInOrder(blocks, [](const Lifetime& block) { return block.size; });
  if (best.size > peak) {
    // A large block that lives for one step, such as scratch, may have split the free space.
    ArenaLayout other = PlaceInOrder(blocks, [](const Lifetime& block) {
      return block.last > block.first ? block.size : size_t{0};
    });
    if (other.size < best.size) best = std::move(other);
  }
  best.peak_live_bytes = peak;
  return best;
}

}  // namespace sennit
