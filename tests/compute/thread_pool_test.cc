#include "compute/thread_pool.h"

#include <gtest/gtest.h>

#include <thread>

namespace sennit {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWithinTheGrant) {
  ThreadPool pool(4);
  for (int round = 0; round < 500; ++round) {
    const int threads = 1 + (round % 5);
    const ThreadPool::Grant grant(pool, threads);
    std::vector<std::atomic<int>> runs(round % 37);
    pool.ParallelFor(runs.size(), [&](size_t task, int thread) {
      EXPECT_LT(thread, std::min(threads, 4));
      ++runs[task];
    });
    for (const auto& count : runs) ASSERT_EQ(count, 1);
  }
  EXPECT_EQ(pool.threads(), 1);
}

TEST(ThreadPool, WakesEveryGrantedThread) {
  ThreadPool pool(3);
  for (int round = 0; round < 20; ++round) {
    const ThreadPool::Grant grant(pool, 3);
    std::atomic<int> running = 0;
    std::atomic<int> thread_bits = 0;
    pool.ParallelFor(3, [&](size_t /*task*/, int thread) {
      thread_bits |= 1 << thread;
      ++running;
      while (running < 3) std::this_thread::yield();
    });
    EXPECT_EQ(thread_bits, 0b111);
  }
}

}  // namespace
}  // namespace sennit
