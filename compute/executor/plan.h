// A segment specialised to one set of input shapes: kernels, and where their operands are.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compute/executor/executable.h"
#include "compute/executor/run_budget.h"

namespace sennit {

// A backend's way of running one plan. Thread-safe.
class PlanRunner {
 public:
  virtual ~PlanRunner() = default;

  // Fills `outputs`. All the tensors are in host memory.
  virtual absl::Status Run(const Plan& plan, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs, const RunOptions& options) const = 0;
};

// Immutable once made, and shared by concurrent runs.
struct Plan {
  // Addresses differ between runs, so they are kept as a base and an offset. The bases are, in
  // order: null, the arena, the segment's inputs, the segment's outputs, and `constants`.
  struct Address {
    size_t base = 0;
    size_t offset = 0;
    size_t size = 0;
  };
  static constexpr size_t kArenaBase = 1;
  static constexpr size_t kFirstInputBase = 2;

  struct Step {
    const Node* node;
    std::unique_ptr<CompiledNode> kernel;
    double flops;
    absl::InlinedVector<Address, 4> inputs;
    absl::InlinedVector<Address, 1> outputs;
    Address scratch;
  };

  struct Output {
    DataType type;
    Shape shape;
    // Kernels write most outputs at their own base. The others, such as a view of an input, are
    // copied from this address when the steps have run.
    Address address;
    bool is_graph_output;
  };

  // Takes and returns tensors in the segment's order. `options.pool` is set.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs, const RunOptions& options,
                                          RunBudget& budget) const;

  // Per-thread scratch follows the arena, so a plan suits any number of threads.
  size_t WorkingBytes(int threads) const { return arena_bytes + (thread_scratch_bytes * threads); }

  const Graph* graph = nullptr;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::vector<Tensor> constants;
  size_t first_constant_base = 0;
  size_t arena_bytes = 0;
  // See `ArenaLayout`.
  std::vector<size_t> blob_starts;
  size_t thread_scratch_bytes = 0;
  size_t peak_live_bytes = 0;
  std::unique_ptr<const PlanRunner> runner;
};

}  // namespace sennit
