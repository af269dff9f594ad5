// From a prepared model to one that serves.
#pragma once

#include <memory>

#include "scheduler/dispatch/fleet.h"

namespace sennit {

// Asks the workers what they support, partitions and places the model, and waits until they have
// loaded it. `serial` differs for each call on one fleet.
absl::StatusOr<std::shared_ptr<Model>> Deploy(const std::shared_ptr<Fleet>& fleet,
                                              PreparedModel prepared, const ModelOptions& options,
                                              uint64_t serial);

}  // namespace sennit
