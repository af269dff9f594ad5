// Cutting a kernel's work into tasks.
#pragma once

#include <algorithm>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "compute/thread_pool.h"

namespace sennit::cpu {

constexpr size_t DivideUp(size_t count, size_t divisor) { return (count + divisor - 1) / divisor; }

struct Range {
  size_t size() const { return end - begin; }

  size_t begin = 0;
  size_t end = 0;
};

// One of `parts` runs, as equal as can be, that cover [0, count).
constexpr Range Share(size_t count, size_t part, size_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

// Enough that a thread which starts late or runs slowly costs little.
inline constexpr size_t kTasksPerThread = 4;

// Covers [0, count) with ranges. Each item touches about `item_elements` elements; work too small
// to repay another thread stays on this one.
inline void ParallelRanges(ThreadPool& pool, size_t count, size_t item_elements,
                           absl::FunctionRef<void(Range items)> body) {
  constexpr size_t kLeastElements = 4096;
  const size_t threads = pool.threads();
  const size_t tasks =
      std::min({count, threads * kTasksPerThread, count * item_elements / kLeastElements});
  if (threads == 1 || tasks <= 1) return body({0, count});
  pool.ParallelFor(tasks, [&](size_t task, int /*thread*/) { body(Share(count, task, tasks)); });
}

}  // namespace sennit::cpu
