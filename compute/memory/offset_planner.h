// Packs blocks with known lifetimes into one arena.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace sennit {

// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  bool Overlaps(const Lifetime& other) const { return first <= other.last && other.first <= last; }

  size_t size = 0;
  size_t first = 0;
  size_t last = 0;
};

struct ArenaLayout {
  // One per block, each a multiple of `kAlignment`.
  std::vector<size_t> offsets;
  size_t size = 0;
  // The arena may be several allocations, which start at these offsets. No block lies in two.
  std::vector<size_t> blob_starts = {0};
  // The most (aligned) bytes in use at any one step, which no layout can beat.
  size_t peak_live_bytes = 0;
};

// Blocks that are in use at the same step never overlap. Places the largest first, each in the
// lowest gap that holds it; if that wastes space, it also tries placing one-step blocks last.
ArenaLayout PlanOffsets(std::span<const Lifetime> blocks);

}  // namespace sennit
