#include "scheduler/fleet/placer.h"

#include <algorithm>

namespace sennit {

Placer::Placer(const SchedulerOptions& options, const Roster& roster, Dispatcher& dispatcher,
               Doorbell& bell)
    : roster_(roster),
      dispatcher_(dispatcher),
      bell_(bell),
      observer_(*options.observer),
      // Local workers have had their time before they count as gone.
      patience_(options.remote.names.empty() ? std::chrono::milliseconds()
                                             : options.remote.patience),
      thread_([this](const std::stop_token& stop) { Main(stop); }) {}

void Placer::Add(std::shared_ptr<Tenant> tenant) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return tenant->Vacate(ShuttingDown());
  arrivals_.push_back(std::move(tenant));
  bell_.Ring();
}

void Placer::Stop() { thread_ = {}; }

void Placer::Main(const std::stop_token& stop) {
  while (!stop.stop_requested()) bell_.Wait(StepAll(), stop);
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  tenants_.insert(tenants_.end(), arrivals_.begin(), arrivals_.end());
  arrivals_.clear();
  for (const auto& tenant : std::exchange(tenants_, {})) {
    if (!tenant->loaded()) tenant->Vacate(ShuttingDown());
  }
}

Tenant::Clock::time_point Placer::StepAll() {
  {
    const std::lock_guard lock(mutex_);
    for (auto& tenant : std::exchange(arrivals_, {})) tenants_.push_back(std::move(tenant));
  }
  std::erase_if(tenants_, [](const std::shared_ptr<Tenant>& tenant) {
    const bool leaving = tenant->leaving();
    if (leaving) tenant->Vacate(absl::CancelledError("the model was unloaded"));
    return leaving;
  });

  const RollCall roll = roster_.Call();
  for (const auto& tenant : tenants_) tenant->ReadMail(roll, observer_);
  // Those that cannot run have the first pick of free memory.
  std::vector<Tenant*> order;
  for (const bool whole : {false, true}) {
    for (const auto& tenant : tenants_) {
      if (tenant->whole() == whole) order.push_back(tenant.get());
    }
  }
  const bool serving =
      std::ranges::none_of(order, &Tenant::loaded) || std::ranges::any_of(order, &Tenant::whole);
  if (serving_.exchange(serving) != serving) observer_.OnReadinessChange();

  const Tenant::Surroundings around{roll,      tenants_,  dispatcher_,
                                    observer_, patience_, next_stage_id_};
  auto next = Tenant::Clock::time_point::max();
  for (Tenant* tenant : order) next = std::min(next, tenant->Step(around));
  return next;
}

}  // namespace sennit
