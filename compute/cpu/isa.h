// The run-time choice of instruction set.
//
// A base set ("avx512", "avx2", "neon" or "portable") has its own float32 microkernels. A level
// such as "avx512-vnni" adds an extension to the level below it, and differs from its base set only
// in `Microkernels::integer` and `Microkernels::half`.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compute/cpu/microkernels.h"

namespace sennit::cpu {

// The levels that this machine runs, base sets included, fastest first. The last is "portable".
std::vector<const Microkernels*> AvailableLevels();

// The base sets among them.
std::vector<const Microkernels*> AvailableIsas();

// The available level of this name; the fastest if `name` is empty.
absl::StatusOr<const Microkernels*> FindIsa(std::string_view name);

}  // namespace sennit::cpu
