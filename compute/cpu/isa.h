// The run-time choice of instruction set.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compute/cpu/microkernels.h"

namespace sennit::cpu {

// The instruction sets that this machine runs, fastest first. The last is always "portable".
std::vector<const Microkernels*> AvailableIsas();

// The available instruction set of this name; the fastest if `name` is empty.
absl::StatusOr<const Microkernels*> FindIsa(std::string_view name);

}  // namespace sennit::cpu
