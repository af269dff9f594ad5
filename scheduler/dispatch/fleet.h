// The workers, and what stands between them and requests.
#pragma once

#include <memory>
#include <vector>

#include "scheduler/dispatch/dispatcher.h"
#include "scheduler/dispatch/memory_ledger.h"
#include "scheduler/dispatch/supervisor.h"
#include "scheduler/ipc/region_pool.h"

namespace sennit {

// Shared by a scheduler and its models, which may outlive it.
struct Fleet {
  // Starts the workers without waiting for them. `options` has no default left to resolve.
  explicit Fleet(const SchedulerOptions& options);

  const std::shared_ptr<RegionPool> regions = std::make_shared<RegionPool>();
  Dispatcher dispatcher;
  MemoryLedger memory;
  // By worker id.
  std::vector<std::unique_ptr<Supervisor>> supervisors;
};

}  // namespace sennit
