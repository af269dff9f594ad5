#include "server/task_pool.h"

#include <utility>

namespace sennit::server {

TaskPool::TaskPool(unsigned threads) {
  for (unsigned i = 0; i < threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      while (const std::function<void()> task = Take(stop)) task();
    });
  }
}

void TaskPool::Submit(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  // Under the lock, since the task may be all that keeps the pool from being destroyed.
  submitted_.notify_one();
}

std::function<void()> TaskPool::Take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!submitted_.wait(lock, stop, [this] { return !tasks_.empty(); })) return nullptr;
  std::function<void()> task = std::move(tasks_.front());
  tasks_.pop_front();
  return task;
}

}  // namespace sennit::server
