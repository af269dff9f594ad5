// What a backend asks of the layout of a plan's memory.
#pragma once

#include <cstddef>
#include <limits>

#include "graph/core/buffer.h"

namespace sennit {

struct MemoryRules {
  // Of a block in the arena.
  size_t alignment = kAlignment;
  // Of a tensor that is a part of another.
  size_t view_alignment = 1;
  // An arena that would be larger is made of several blobs.
  size_t largest_allocation = std::numeric_limits<size_t>::max();
};

}  // namespace sennit
