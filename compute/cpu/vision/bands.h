// Cutting work into ranges, for kernels that use their thread's scratch.
#pragma once

#include "compute/cpu/work.h"

namespace sennit::cpu {

// Calls `body(items, thread)` on ranges that cover [0, count), none under `least` long unless there
// is just one.
inline void ParallelBands(ThreadPool& pool, size_t count, size_t least,
                          absl::FunctionRef<void(Range items, int thread)> body) {
  const size_t tasks = std::min(count / least, pool.threads() * kTasksPerThread);
  if (pool.threads() == 1 || tasks <= 1) return body({0, count}, 0);
  pool.ParallelFor(tasks,
                   [&](size_t task, int thread) { body(Share(count, task, tasks), thread); });
}

}  // namespace sennit::cpu
