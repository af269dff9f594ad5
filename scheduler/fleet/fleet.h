// The workers, and what stands between them and requests.
#pragma once

#include <memory>
#include <span>

#include "scheduler/dispatch/dispatcher.h"
#include "scheduler/fleet/placer.h"
#include "scheduler/fleet/roster.h"
#include "scheduler/ipc/region_pool.h"

namespace sennit {

// Shared by a scheduler and its models, which may outlive it.
struct Fleet {
  // Starts the workers without waiting for them. `options` has no default left to resolve.
  Fleet(const SchedulerOptions& options, std::span<const WorkerSetup> local,
        std::span<const WorkerName> names)
      : dispatcher(options, *regions),
        roster(options, local, names, regions, dispatcher, bell),
        placer(options, roster, dispatcher, bell) {}

  const std::shared_ptr<RegionPool> regions = std::make_shared<RegionPool>();
  Doorbell bell;
  Dispatcher dispatcher;
  Roster roster;
  Placer placer;
};

}  // namespace sennit
