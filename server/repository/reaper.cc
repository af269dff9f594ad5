#include "server/repository/reaper.h"

#include <chrono>
#include <utility>

namespace sennit::server {
namespace {

constexpr std::chrono::milliseconds kReapInterval{10};

}  // namespace

Reaper::Reaper() : thread_([this](const std::stop_token& stop) { Patrol(stop); }) {}

void Reaper::Release(std::shared_ptr<const ServedModel> model) {
  // Nothing can find the model any more, so a count of 1 is final.
  if (model.use_count() == 1) return;
  const std::lock_guard lock(mutex_);
  held_.push_back(std::move(model));
  arrived_.notify_one();
}

void Reaper::Patrol(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [&] { return !held_.empty(); });
    auto models = std::exchange(held_, {});
    lock.unlock();
    std::this_thread::sleep_for(kReapInterval);
    for (auto& model : models) Release(std::move(model));
  }
}

}  // namespace sennit::server
