// How one model's requests wait and share runs.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>

namespace sennit {

// For the requests of one priority that have not started.
struct QueuePolicy {
  // One more is refused with UNAVAILABLE. 0: no limit but the scheduler's.
  size_t max_size = 0;
  // As `InferRequest::queue_timeout`, and the shorter of the two holds.
  std::chrono::microseconds timeout{};
  // A request that times out does not fail, and goes behind the others of its priority.
  bool keep_late = false;
};

struct QueueOptions {
  // Whether batches are made to a size, and not just of what waits.
  bool gathers() const { return max_delay.count() > 0 || !preferred_rows.empty(); }

  // Merge requests along axis 0 of every input and output, even with no proof that it is safe.
  bool promises_independent_rows = false;
  // How long a request waits for its batch to fill, though a worker is idle.
  std::chrono::microseconds max_delay{};
  // A batch of one of these sizes counts as full.
  std::set<int64_t> preferred_rows;
  // If positive, a priority of 0 or above this means `default_priority`. If not, all priorities
  // count towards one `QueuePolicy::max_size`.
  uint64_t priority_levels = 0;
  uint64_t default_priority = 0;
  QueuePolicy default_policy;
  // By priority.
  std::map<uint64_t, QueuePolicy> policies;
};

}  // namespace sennit
