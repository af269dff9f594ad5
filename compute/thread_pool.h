// The threads that one run spreads its kernels over.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"

namespace sennit {

// Serves one calling thread at a time, which does its share of the work as thread 0. Helper threads
// sleep except during a `Grant`, when the granted ones spin between loops, since waking costs more
// than a small kernel takes. They also go to sleep after a long serial stretch.
class ThreadPool {
 public:
  // Lets loops use `threads` threads (at most the pool's) while it lives. Otherwise they use one.
  class Grant {
   public:
    Grant(ThreadPool& pool, int threads);
    Grant(const Grant&) = delete;
    Grant& operator=(const Grant&) = delete;
    ~Grant();

   private:
    ThreadPool& pool_;
  };

  // `max_threads` counts the caller.
  explicit ThreadPool(int max_threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // The size of the current grant.
  int threads() const { return granted_.load(std::memory_order_relaxed); }

  // Calls `body(task, thread)` for each task in [0, tasks), with `thread < threads()`, and returns
  // when all are done. Each thread starts on its own contiguous share, so that consecutive loops
  // find their data in its cache, and then takes what others have left. Loops do not nest.
  using Body = absl::FunctionRef<void(size_t task, int thread)>;
  void ParallelFor(size_t tasks, Body body);

 private:
  struct Lane;

  void HelperMain(int thread);
  void Work(int thread);

  std::vector<std::unique_ptr<Lane>> lanes_;
  std::atomic<int> granted_ = 1;
  const Body* body_ = nullptr;
  int loop_threads_ = 1;
};

}  // namespace sennit
