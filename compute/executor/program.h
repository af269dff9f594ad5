// One lowered graph, the model's or a subgraph, run as a chain of segments.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compute/executor/plan_cache.h"
#include "compute/executor/specialise.h"

namespace sennit {

class Program {
 public:
  // `model` must outlive the program.
  static absl::StatusOr<std::unique_ptr<Program>> Create(Graph graph, ModelContext& model);

  // `options.pool` is set. A result that no planned step computes does not come from
  // `options.allocate_output`: it may be an input, a constant or a tail's tensor.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs, const RunOptions& options,
                                          RunBudget& budget) const;
  // Whether graph output `index` comes from `options.allocate_output`.
  bool PlansOutput(size_t index) const;

  // See `Executable`.
  absl::Status WarmUp(std::span<const TensorInfo> infos) const;
  void Measure(MemoryUse& use) const;

 private:
  // The tensors that pass between segments in one run.
  using Frame = absl::flat_hash_map<ValueId, Tensor>;

  Program(Graph graph, ModelContext& model);

  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(size_t segment,
                                                      std::span<const Tensor> inputs) const;
  absl::Status RunSteps(size_t segment, Frame& frame, const RunOptions& options,
                        RunBudget& budget) const;
  absl::Status RunTail(const Node& node, Frame& frame, const RunOptions& options,
                       RunBudget& budget) const;
  Tensor Fetch(ValueId value, const Frame& frame) const;

  const Graph graph_;
  ModelContext& model_;
  const std::vector<Segment> segments_;
  // By segment.
  mutable std::vector<PlanCache> plans_;
  // By node and attribute name.
  std::map<std::pair<const Node*, std::string_view>, std::unique_ptr<Program>> subprograms_;
};

}  // namespace sennit
