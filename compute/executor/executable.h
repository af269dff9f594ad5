// A graph loaded on a backend.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "compute/backend.h"
#include "graph/core/model_limits.h"
#include "graph/core/signature.h"

namespace sennit {

// One executed node, as told to `RunOptions::observer`. Valid during that call only.
struct StepReport {
  const Graph& graph;
  const Node& node;
  std::string_view kernel;
  double flops;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
};

struct RunOptions {
  // Kernels use the pool's current grant. With no pool they run on the calling thread.
  ThreadPool* pool = nullptr;
  // Provides the memory of each graph output, so that a worker's kernels write straight into
  // shared memory. By default, the heap.
  std::function<absl::StatusOr<Tensor>(DataType type, const Shape& shape)> allocate_output;
  std::function<void(const StepReport&)> observer;
  // Asked before each plan takes its memory. An error ends the run.
  std::function<absl::Status(size_t arena_bytes, size_t output_bytes)> admit;
};

struct MemoryUse {
  // Packed forms only; the graph's own constants are mapped from its weights file.
  size_t packed_weight_bytes = 0;
  // The largest arena among the cached plans, without per-thread scratch.
  size_t arena_bytes = 0;
  // The most bytes that are live at once in such a plan: the least that its arena could be.
  size_t peak_live_bytes = 0;
  size_t cached_plans = 0;
};

// The first run with each set of input shapes specialises a plan, which a bounded cache keeps.
// Thread-safe: any number of runs may share an executable, each with its own thread pool.
class Executable {
 public:
  // Lowers the graph. Fails, naming the node, if the backend does not support one. `limits` bound
  // the loop trips and the memory of each run.
  static absl::StatusOr<std::unique_ptr<Executable>> Create(Graph graph,
                                                            std::shared_ptr<Backend> backend,
                                                            const ExecutionOptions& options = {},
                                                            const ModelLimits& limits = {});
  ~Executable();

  const Signature& signature() const { return signature_; }

  // Takes and returns tensors in the signature's order. Inputs are checked and never written.
  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs,
                                          const RunOptions& options = {}) const;

  // Specialises, and so packs weights, for inputs of these shapes without running. It does nothing
  // if one is not numeric. graph/core/cost.h gives shapes to use when no real ones are known.
  absl::Status WarmUp(std::span<const TensorInfo> inputs) const;

  MemoryUse memory_use() const;

 private:
  struct State;

  Executable(Signature signature, std::unique_ptr<State> state);

  Signature signature_;
  std::unique_ptr<State> state_;
};

}  // namespace sennit
