// The backend for the host's own cores.
#pragma once

#include <memory>

#include "compute/host_backend.h"

namespace sennit::cpu {

struct Microkernels;

// Supports all that the reference backend does, and calls it wherever there is no fast kernel.
class CpuBackend final : public HostBackend {
 public:
  // On the instruction set that SENNIT_CPU_ISA names, or else the fastest that this machine has.
  static absl::StatusOr<std::shared_ptr<HostBackend>> Create();
  // `isa` is one of `AvailableLevels()`.
  explicit CpuBackend(const Microkernels& isa) : isa_(isa) {}

  std::string_view name() const override { return "cpu"; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::Status Lower(Graph& graph, const ExecutionOptions& options) const override;
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) const override;

 private:
  const Microkernels& isa_;
};

}  // namespace sennit::cpu
