// Where and how a config asks for its model to run.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "proto/model_config.pb.h"
#include "scheduler/options.h"

namespace sennit::server {

// Whether it starts with "sennit.", in any case.
bool IsOwnParameter(std::string_view key);
// An instance group has KIND_GPU, or names `gpus`.
bool AsksForGpu(const inference::ModelConfig& config);

// Overrides `options` with `instance_group`, and then with our own `parameters`. Only local devices
// have numbers, so a server that has none passes over `gpus`.
absl::Status ApplyOptions(const inference::ModelConfig& config, bool has_local_device,
                          ModelOptions& options);

}  // namespace sennit::server
