// A segment specialised to one set of input shapes: kernels, and where their operands are.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compute/executor/executable.h"

namespace sennit {

// Immutable once made, and shared by concurrent runs.
struct Plan {
  // Addresses differ between runs, so they are kept as a base and an offset. The bases are, in
  // order: null, the arena, the segment's inputs, the segment's outputs, and `constants`.
  struct Address {
    size_t base = 0;
    size_t offset = 0;
  };
  static constexpr size_t kArenaBase = 1;
  static constexpr size_t kFirstInputBase = 2;

  struct Result {
    DataType type;
    Shape shape;
    Address address;
  };

  struct Step {
    const Node* node;
    std::unique_ptr<Kernel> kernel;
    double flops;
    absl::InlinedVector<Address, 4> inputs;
    absl::InlinedVector<Result, 1> outputs;
    size_t scratch_offset;
  };

  struct Output {
    // Kernels write most outputs where the caller wants them. The others, such as a view of an
    // input, are copied from this address when the steps have run.
    Result result;
    bool is_graph_output;
  };

  // Takes and returns tensors in the segment's order. `options.pool` is set.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs, const RunOptions& options,
                                          PoolManager& arenas) const;

  const Graph* graph = nullptr;
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::vector<Tensor> constants;
  // Per-thread scratch follows in the same arena, so a plan suits any number of threads.
  size_t arena_bytes = 0;
  size_t thread_scratch_bytes = 0;
  size_t peak_live_bytes = 0;
};

}  // namespace sennit
