// From a version's files to a model that can serve.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"
#include "scheduler/scheduler.h"
#include "server/model/files.h"
#include "server/model/served_model.h"

namespace sennit::server {

struct ModelSource {
  std::string name;
  int64_t version = 0;
  ModelFolders folders;
  // From `ReadConfig` or `ParseConfigJson`, unchecked.
  inference::ModelConfig config;
};

// Blocks until the model is loaded, and logs the settings that have no effect. The config overrides
// `options`.
absl::StatusOr<ServedModel> OpenModel(const ModelSource& source, Scheduler& scheduler,
                                      ModelOptions options);

}  // namespace sennit::server
