// A config's `model_warmup`.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "server/model/files.h"
#include "server/model/served_model.h"

namespace sennit::server {

// Runs each sample on every replica, and blocks until all have answered. `most_bytes` bounds a
// sample's inputs.
absl::Status WarmUp(const ServedModel& served, const ModelFolders& folders, size_t most_bytes);

}  // namespace sennit::server
