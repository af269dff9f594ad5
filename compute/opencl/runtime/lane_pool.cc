#include "compute/opencl/runtime/lane_pool.h"

namespace sennit::opencl {

absl::StatusOr<std::unique_ptr<Lane>> LanePool::Borrow(bool profiles) {
  const std::scoped_lock lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<Lane> lane = std::move(idle_.back());
    idle_.pop_back();
    if (lane->profiles() == profiles) return lane;
  }
  return Lane::Create(device_, profiles);
}

void LanePool::Return(std::unique_ptr<Lane> lane) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(lane));
}

void LanePool::Trim() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

size_t LanePool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  size_t total = 0;
  for (const auto& lane : idle_) total += lane->bytes();
  return total;
}

}  // namespace sennit::opencl
