// Lays out an arena for a device that limits the size of one allocation.
#pragma once

#include "compute/memory/memory_rules.h"
#include "compute/memory/offset_planner.h"

namespace sennit {

// Each blob holds one block at a time, and is as large as its largest.
ArenaLayout PlanBlobs(std::span<const Lifetime> blocks);

// By offsets, which waste least, if the result can be one allocation; else by blobs.
ArenaLayout PlanArena(std::vector<Lifetime> blocks, const MemoryRules& rules);

}  // namespace sennit
