// Threads for work that must not hold up its caller.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace sennit::server {

// Starts tasks in order. Thread-safe. Its destructor first runs those that remain.
class TaskPool {
 public:
  explicit TaskPool(unsigned threads);

  void Submit(std::function<void()> task);

 private:
  // Null once the pool stops and is empty.
  std::function<void()> Take(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::jthread> threads_;
};

}  // namespace sennit::server
