// The subcommands that are about this machine's OpenCL devices.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "graph/core/execution_options.h"
#include "server/cli/inputs.h"

namespace sennit::cli {

absl::Status ShowDevices(bool json);

struct TuneOptions {
  std::filesystem::path file;
  InputOptions inputs;
  // Empty: the inputs as they are.
  std::vector<int> batches;
  ExecutionOptions execution;
  // Its number; empty for the first.
  std::string device;
  std::filesystem::path cache_dir;
  std::filesystem::path tuning_dir;
  bool json = false;
};

absl::Status Tune(const TuneOptions& options);

}  // namespace sennit::cli
