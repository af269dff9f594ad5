// Finds the OpenCL devices that get a worker. A driver is someone else's code, and may crash or
// hang as it loads, so a child process does the looking.
#pragma once

#include <string_view>
#include <vector>

#include "scheduler/options.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// What `backend` means for a model: "opencl" needs a device, "auto" is `Target::kAny`, and any
// other keeps to the CPU.
Target TargetOfBackend(std::string_view backend);

// Whether the user asked for a device, so that it is an error to have none.
bool DemandsDevice(std::string_view backend, const DeviceOptions& options);

// Those that `options` names. If it names none: every GPU for "auto" and "opencl", and for "opencl"
// the first device if none is a GPU. The error says why there is none for those two.
absl::StatusOr<std::vector<DeviceSetup>> ChooseDevices(std::string_view backend,
                                                       const DeviceOptions& options,
                                                       const Command& worker_command);

// Where devices' programs are kept, in the folder that holds prepared models.
std::filesystem::path ProgramFolder(const std::filesystem::path& cache_dir);

// For the worker of one of those devices. `cache_dir` is the one that holds prepared models.
WorkerSetup SetupForDevice(DeviceSetup device, size_t memory_bytes,
                           const std::filesystem::path& cache_dir);

}  // namespace sennit
