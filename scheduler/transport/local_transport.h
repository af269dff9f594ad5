// Workers that are child processes.
#pragma once

#include <chrono>
#include <memory>

#include "scheduler/ipc/region_pool.h"
#include "scheduler/options.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// `command` must end up in `LocalWorkerMain`. Large tensors travel in regions of `pool`. The
// worker is killed when it is frozen, when a batch takes it over `max_run_time`, and when the
// thread that called `Start` ends.
std::unique_ptr<Transport> MakeLocalTransport(Command command,
                                              std::chrono::milliseconds heartbeat_interval,
                                              std::chrono::milliseconds max_run_time,
                                              std::shared_ptr<RegionPool> pool);

}  // namespace sennit
