// Cuts a sequence into runs of about equal cost.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scheduler/partition/memory.h"

namespace sennit {

// One element of the sequence, and the gap in front of it.
struct BalanceItem {
  double cost = 0;
  // What a cut in the gap adds to each of the two runs beside it.
  double cut_cost = 0;
  bool must_cut = false;
  MemoryNeed memory;
};

// Where each of `count` runs starts, so that the costliest is as cheap as can be. No run is empty,
// so `count` must be more than the forced cuts and at most the number of items.
//
// `rooms`, if given, holds the most memory that each run may take. The result is empty if the items
// cannot be fitted into them.
std::vector<size_t> BalancedStarts(const std::vector<BalanceItem>& items, size_t count,
                                   std::span<const size_t> rooms = {});

}  // namespace sennit
