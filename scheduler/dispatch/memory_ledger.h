// What the loaded models have been promised of each worker's memory.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "scheduler/partition/model_plan.h"

namespace sennit {

// Thread-safe.
class MemoryLedger {
 public:
  // For each worker. 0 for no limit.
  explicit MemoryLedger(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }

  // Plans a model into the memory that is left, and books that memory under `model`.
  absl::StatusOr<ModelPlan> Book(uint64_t model, const PlanRequest& request);
  void Release(uint64_t model);

 private:
  struct Booking {
    int worker = 0;
    MemoryNeed need;
  };

  const size_t limit_;
  // Held while planning, so that two loads are never promised the same memory.
  std::mutex planning_mutex_;
  std::mutex mutex_;
  std::multimap<uint64_t, Booking> bookings_;
};

}  // namespace sennit
