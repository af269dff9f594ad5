// What a config says about batches and queues, in the scheduler's terms.
#pragma once

#include "proto/model_config.pb.h"
#include "scheduler/options.h"

namespace sennit::server {

// Changes `max_batch_size` and `queue`, where the config has a say. Fails on settings that
// contradict each other.
absl::Status ApplyBatching(const inference::ModelConfig& config, ModelOptions& options);

}  // namespace sennit::server
