// Winners on disk, in one text file for each device and driver:
//
//   sennit-tuning 1
//   <problem> => <candidate>
//
// These are users' data, so every later release must read this. Lines that start with # are kept.
#pragma once

#include <filesystem>

#include "compute/opencl/opencl_backend.h"
#include "compute/opencl/tuning/winners.h"

namespace sennit::opencl {

// In `folder`, or if that is empty in $XDG_DATA_HOME/sennit/tuning or ~/.local/share/sennit/tuning.
// Empty for a user with no home.
std::filesystem::path TuningFilePath(const std::filesystem::path& folder, const DeviceInfo& device);

// None if there is no such file.
absl::StatusOr<Winners> ReadTuningFile(const std::filesystem::path& path);

// Adds to what the file holds, all or nothing, and even if other processes do so at once. Makes the
// folder. A file that cannot be read is left as it is.
absl::Status UpdateTuningFile(const std::filesystem::path& path, const Winners& winners);

// Settings that prefer the winners in the device's file. If that cannot be read, this says why on
// the standard error and keeps the default kernels, which give the same results.
Settings TunedSettings(const DeviceInfo& device, const BackendOptions& options);

}  // namespace sennit::opencl
