// A model behind the inputs and outputs that its config presents.
#pragma once

#include <memory>

#include "scheduler/scheduler.h"
#include "server/config/interface.h"

namespace sennit::server {

// `interface` was made for `model`'s signature. Requests outside it are refused.
std::shared_ptr<Model> Reshaped(std::shared_ptr<Model> model, Interface interface);

}  // namespace sennit::server
