// What the kernels of the feature family share.
#pragma once

#include "compute/cpu/vision/factories.h"
#include "compute/cpu/vision/feature/microkernels.h"
#include "compute/cpu/work.h"
#include "compute/reference/vision/feature_lists.h"

namespace sennit::cpu::feature {

KernelFactory CreateCorners;
KernelFactory CreateHog;
KernelFactory CreateFlow;

// Calls `body(items, thread)` on ranges that cover [0, count), none under `least` long unless there
// is just one.
inline void ParallelBands(ThreadPool& pool, size_t count, size_t least,
                          absl::FunctionRef<void(Range items, int thread)> body) {
  const size_t tasks = std::min(count / least, pool.threads() * kTasksPerThread);
  if (pool.threads() == 1 || tasks <= 1) return body({0, count}, 0);
  pool.ParallelFor(tasks,
                   [&](size_t task, int thread) { body(Share(count, task, tasks), thread); });
}

template <typename T>
reference::FeatureLists<T> ListsOf(const KernelArgs& args) {
  return {args.output<T>(0), args.output<float>(1), args.output<int32_t>(2)};
}

}  // namespace sennit::cpu::feature
