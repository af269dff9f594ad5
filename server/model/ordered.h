// A config's `preserve_ordering`.
#pragma once

#include <memory>

#include "scheduler/scheduler.h"

namespace sennit::server {

// `model`, with its results held back until those of all earlier requests have been passed on.
// Errors do not wait.
std::shared_ptr<Model> Ordered(std::shared_ptr<Model> model);

}  // namespace sennit::server
