// Keeps every model on the workers that there are.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "scheduler/fleet/tenant.h"

namespace sennit {

// One thread has each tenant take a step whenever the bell rings. So no two are promised the same
// memory, and a worker that is slow to load holds up no other model. Thread-safe.
class Placer {
 public:
  Placer(const SchedulerOptions& options, const Roster& roster, Dispatcher& dispatcher,
         Doorbell& bell);

  // It stays until it gives notice.
  void Add(std::shared_ptr<Tenant> tenant);
  // No model is loaded, or one of them has a worker for every stage.
  bool serving() const { return serving_; }
  // Fails the loads that are under way, and all later ones.
  void Stop();

 private:
  void Main(const std::stop_token& stop);
  Tenant::Clock::time_point StepAll();

  const Roster& roster_;
  Dispatcher& dispatcher_;
  Doorbell& bell_;
  Observer& observer_;
  const Tenant::Clock::duration patience_;
  std::atomic<bool> serving_ = true;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Tenant>> arrivals_;
  bool stopped_ = false;

  // The thread's own. Tenants are oldest first.
  std::vector<std::shared_ptr<Tenant>> tenants_;
  PartitionId next_stage_id_ = 0;

  std::jthread thread_;
};

}  // namespace sennit
