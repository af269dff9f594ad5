// Builds programs on many cores, so that tuning finds them in the caches on disk.
#pragma once

#include "compute/opencl/opencl_backend.h"

namespace sennit::opencl {

enum class BuildScope : uint8_t { kDefaults, kAllCandidates };

// Calls `specialise` in each of several child processes, since a driver may build only one program
// at a time in each. It must open a backend with the settings given, which build that child's share
// of the programs, and call `Workload::Specialise`. Best effort; does nothing on a few cores.
//
// This forks, so it must come before any use of OpenCL and any thread.
void BuildAhead(BuildScope scope, absl::FunctionRef<void(Settings settings)> specialise);

}  // namespace sennit::opencl
