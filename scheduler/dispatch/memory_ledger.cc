#include "scheduler/dispatch/memory_ledger.h"

namespace sennit {

absl::StatusOr<ModelPlan> MemoryLedger::Book(uint64_t model, const PlanRequest& request) {
  if (limit_ == 0) return PlanModel(request, {});
  const std::lock_guard planning(planning_mutex_);
  MemoryBudget budget{.limit = limit_,
                      .held = std::vector<MemoryNeed>(request.worker_backends.size())};
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [owner, booking] : bookings_) {
      budget.held[booking.worker] = budget.held[booking.worker] + booking.need;
    }
  }
  SENNIT_ASSIGN_OR_RETURN(ModelPlan plan, PlanModel(request, budget));
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < plan.partitions.size(); ++i) {
    for (const int worker : plan.placement[i]) {
      bookings_.emplace(model, Booking{worker, plan.partitions[i].memory});
    }
  }
  return plan;
}

void MemoryLedger::Release(uint64_t model) {
  const std::lock_guard lock(mutex_);
  bookings_.erase(model);
}

}  // namespace sennit
