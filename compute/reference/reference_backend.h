// The backend that supports every operator and is the oracle for the others.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compute/host_backend.h"
#include "compute/reference/implementation.h"
#include "graph/passes/evaluator.h"

namespace sennit::reference {

class ReferenceBackend final : public HostBackend {
 public:
  std::string_view name() const override { return "reference"; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request) const override;
};

// The backend's two answers, for other host backends to fall back on.
absl::Status Supports(const Node& node);
absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const KernelRequest& request);

// Runs one node outside any plan: checks its inputs, allocates its outputs and computes them.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, std::span<const Tensor> inputs,
                                             const TensorAllocator& allocate = Tensor::Allocate,
                                             const SubgraphRunner& run_subgraph = {});

class ReferenceEvaluator final : public Evaluator {
 public:
  absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node,
                                               std::span<const Tensor> inputs) const override {
    return reference::Evaluate(node, inputs);
  }
};

}  // namespace sennit::reference
