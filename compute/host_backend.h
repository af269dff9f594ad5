// A backend whose kernels are calls on the host's own cores and memory.
#pragma once

#include "compute/backend.h"
#include "compute/memory/pool_manager.h"

namespace sennit {

class HostBackend : public Backend {
 public:
  // See `Backend::Compile`.
  virtual absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(
      const KernelRequest& request) const = 0;

  absl::StatusOr<std::unique_ptr<CompiledNode>> Compile(const KernelRequest& request) const final {
    return CreateKernel(request);
  }
  absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateRunner(const Plan& plan,
                                                                 WeightCache& weights) final;
  size_t pooled_bytes() const final { return arenas_.total_bytes(); }
  void TrimPools() final { arenas_.Trim(); }

 private:
  PoolManager arenas_{Buffer::Allocate};
};

}  // namespace sennit
