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

}  // namespace

ArenaLayout PlanOffsets(std::span<const Lifetime> blocks) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return blocks[index].size; });

  struct Placed {
    size_t begin;
    size_t end;
    Lifetime block;
  };
  std::vector<Placed> by_offset;
  ArenaLayout layout{.offsets = std::vector<size_t>(blocks.size()),
                     .peak_live_bytes = PeakLiveBytes(blocks)};
  for (const size_t index : order) {
    const Lifetime& block = blocks[index];
    const size_t size = AlignUp(block.size);
    size_t offset = 0;
    for (const Placed& other : by_offset) {
      if (other.begin >= offset + size) break;
      if (other.block.first <= block.last && block.first <= other.block.last) {
        offset = std::max(offset, other.end);
      }
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, offset, {}, &Placed::begin),
                     {offset, offset + size, block});
    layout.offsets[index] = offset;
    layout.size = std::max(layout.size, offset + size);
  }
  return layout;
}

}  // namespace sennit
