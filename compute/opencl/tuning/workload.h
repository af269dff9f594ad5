// A model with inputs, cut down to what a device can run, for tuning and timing.
#pragma once

#include <vector>

#include "compute/executor/executable.h"

namespace sennit::opencl {

// Seeded values. A free first axis has the size `batch`, and any other free axis `length`.
absl::StatusOr<std::vector<Tensor>> MadeUpInputs(const Graph& graph, int64_t batch, int64_t length);

struct Workload {
  // Takes out the nodes that `backend` lacks. What they give for these inputs is computed once, on
  // the host, and becomes further inputs; what they read becomes further outputs.
  static absl::StatusOr<Workload> Create(const Graph& model, std::vector<Tensor> inputs,
                                         const Backend& backend);

  // Has the backend compile the nodes, up to the first whose shape depends on data, and runs none.
  void Specialise(std::shared_ptr<Backend> backend, const ExecutionOptions& options) const;

  // The median time of `executable`, which was made of `graph`, from inputs to outputs on the host.
  // It runs once untimed, and then for about `duration` seconds, at least three times.
  absl::StatusOr<double> Seconds(const Executable& executable, double duration) const;

  Graph graph;
  std::vector<Tensor> inputs;
  // Why each of the missing nodes is missing.
  std::vector<absl::Status> skipped;
};

}  // namespace sennit::opencl
