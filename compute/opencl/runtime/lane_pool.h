// Lends lanes to concurrent runs.
#pragma once

#include <vector>

#include "compute/opencl/runtime/lane.h"

namespace sennit::opencl {

// Holds as many lanes as were ever in use at once. Thread-safe.
class LanePool {
 public:
  explicit LanePool(Device& device) : device_(device) {}

  // With `profiles`, the lane's events carry times.
  absl::StatusOr<std::unique_ptr<Lane>> Borrow(bool profiles);
  void Return(std::unique_ptr<Lane> lane);
  void Trim();
  size_t idle_bytes() const;

 private:
  Device& device_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
};

}  // namespace sennit::opencl
