// From a prepared model to one that serves.
#pragma once

#include <memory>

#include "scheduler/fleet/fleet.h"

namespace sennit {

// Hands the model to the placer, and waits until its workers have loaded it.
// `serial` differs for each call on one fleet.
absl::StatusOr<std::shared_ptr<Model>> Deploy(const std::shared_ptr<Fleet>& fleet,
                                              PreparedModel prepared, const ModelOptions& options,
                                              uint64_t serial);

}  // namespace sennit
