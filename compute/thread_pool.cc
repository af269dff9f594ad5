#include "compute/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "graph/core/buffer.h"

namespace sennit {
namespace {

// Longer than the serial stretches between a network's loops, and short against a request.
constexpr auto kLongestSpin = std::chrono::milliseconds(2);
// Spins between looks at the clock, and between offers to give way to another thread.
constexpr int kSpinsPerRound = 256;

// The caller posts a loop, and takes it back if the helper has not begun when the tasks run out.
// So a helper that is asleep or off its core never holds up a loop.
enum class LaneState : uint8_t { kIdle, kPosted, kWorking, kStopping };

void RelaxCpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Spins for one round at most. Returns whether `done` came true.
template <typename Condition>
bool SpinRound(const Condition& done) {
  for (int i = 0; i < kSpinsPerRound; ++i) {
    if (done()) return true;
    RelaxCpu();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

struct alignas(kAlignment) ThreadPool::Lane {
  // Each side writes, then reads what the other writes. The writes are exchanges because an
  // emulated Arm core may let such a read overtake a plain store, and the wake-up would be lost.
  void Post(LaneState new_state) {
    state.exchange(new_state);
    if (!asleep) return;
    const std::scoped_lock lock(mutex);
    woken.notify_one();
  }

  void Sleep() {
    std::unique_lock lock(mutex);
    asleep.exchange(true);
    // Waking up for a loop that was taken back is fine: the next one is near.
    if (state == LaneState::kIdle) woken.wait(lock);
    asleep = false;
  }

  std::atomic<LaneState> state = LaneState::kIdle;
  std::atomic<bool> asleep = false;
  // What is left of this thread's share of the loop.
  std::atomic<size_t> next_task = 0;
  size_t end_task = 0;

  std::mutex mutex;
  std::condition_variable woken;
  std::thread thread;
};

ThreadPool::Grant::Grant(ThreadPool& pool, int threads) : pool_(pool) {
  pool.granted_ = std::clamp(threads, 1, static_cast<int>(pool.lanes_.size()));
}

ThreadPool::Grant::~Grant() { pool_.granted_ = 1; }

ThreadPool::ThreadPool(int max_threads) : lanes_(std::max(max_threads, 1)) {
  for (auto& lane : lanes_) lane = std::make_unique<Lane>();
  for (int thread = 1; thread < max_threads; ++thread) {
    lanes_[thread]->thread = std::thread(&ThreadPool::HelperMain, this, thread);
  }
}

ThreadPool::~ThreadPool() {
  for (size_t thread = 1; thread < lanes_.size(); ++thread) {
    lanes_[thread]->Post(LaneState::kStopping);
    lanes_[thread]->thread.join();
  }
}

void ThreadPool::ParallelFor(size_t tasks, Body body) {
  const size_t count = std::min<size_t>(threads(), tasks);
  if (count <= 1) {
    for (size_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  body_ = &body;
  loop_threads_ = static_cast<int>(count);
  for (size_t thread = 0; thread < count; ++thread) {
    lanes_[thread]->next_task.store(tasks * thread / count, std::memory_order_relaxed);
    lanes_[thread]->end_task = tasks * (thread + 1) / count;
  }
  for (size_t thread = 1; thread < count; ++thread) lanes_[thread]->Post(LaneState::kPosted);
  Work(0);
  for (size_t thread = 1; thread < count; ++thread) {
    std::atomic<LaneState>& state = lanes_[thread]->state;
    LaneState posted = LaneState::kPosted;
    if (state.compare_exchange_strong(posted, LaneState::kIdle)) continue;
    while (!SpinRound([&] { return state == LaneState::kIdle; })) {
    }
  }
}

void ThreadPool::HelperMain(int thread) {
  Lane& lane = *lanes_[thread];
  while (lane.state != LaneState::kStopping) {
    LaneState posted = LaneState::kPosted;
    if (lane.state.compare_exchange_strong(posted, LaneState::kWorking)) {
      Work(thread);
      lane.state = LaneState::kIdle;
    }
    const auto give_up = std::chrono::steady_clock::now() + kLongestSpin;
    const auto stop_spinning = [&] {
      return lane.state != LaneState::kIdle || thread >= threads();
    };
    while (!SpinRound(stop_spinning) && std::chrono::steady_clock::now() < give_up) {
    }
    if (lane.state == LaneState::kIdle) lane.Sleep();
  }
}

void ThreadPool::Work(int thread) {
  for (int i = 0; i < loop_threads_; ++i) {
    Lane& lane = *lanes_[(thread + i) % loop_threads_];
    while (lane.next_task.load(std::memory_order_relaxed) < lane.end_task) {
      const size_t task = lane.next_task.fetch_add(1, std::memory_order_relaxed);
      if (task < lane.end_task) (*body_)(task, thread);
    }
  }
}

}  // namespace sennit
