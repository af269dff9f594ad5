// What one run of a model has used of its limits on loop trips and memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "graph/core/model_limits.h"
#include "graph/core/tensor.h"

namespace sennit {

// Shared by the run's subgraphs, on the run's own thread. Refusals are RESOURCE_EXHAUSTED, name the
// limit's flag, and come before anything is allocated.
class RunBudget {
 public:
  explicit RunBudget(const ModelLimits& limits) : limits_(limits) {}

  // One iteration of any Loop or Scan.
  absl::Status CountTrip();

  // Whether the run may take this much on top of what it holds.
  absl::Status CheckRoom(size_t bytes) const;
  // Counts memory that the run holds until it ends.
  absl::Status Keep(size_t bytes);
  // As `Tensor::Allocate`. The memory counts until the tensor's last copy is gone.
  absl::StatusOr<Tensor> Allocate(DataType type, const Shape& shape);

 private:
  const ModelLimits& limits_;
  int64_t trips_ = 0;
  // Tensors may outlive the run, and end on any thread.
  std::shared_ptr<std::atomic<size_t>> held_ = std::make_shared<std::atomic<size_t>>(0);
};

}  // namespace sennit
