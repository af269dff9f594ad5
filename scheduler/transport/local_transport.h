// Workers that are child processes.
#pragma once

#include <memory>

#include "scheduler/ipc/region_pool.h"
#include "scheduler/options.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// `command` must end up in `LocalWorkerMain`. Large tensors travel in regions of `pool`.
std::unique_ptr<Transport> MakeLocalTransport(Command command, std::shared_ptr<RegionPool> pool);

}  // namespace sennit
