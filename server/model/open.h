// From a version's files to a model that can serve.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "proto/model_config.pb.h"
#include "scheduler/scheduler.h"
#include "server/model/cache.h"
#include "server/model/ensemble.h"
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

// What all of a server's models share.
struct ModelContext {
  Scheduler& scheduler;
  // A config overrides them.
  ModelOptions options;
  FindModel find;
  std::shared_ptr<ResponseCache> cache;
};

// Blocks until the model is loaded and warm, and logs the settings that have no effect. An
// ensemble's members must be serving.
absl::StatusOr<ServedModel> OpenModel(const ModelSource& source, const ModelContext& context);

}  // namespace sennit::server
