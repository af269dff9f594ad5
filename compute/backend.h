// What a kind of hardware provides to the executor.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compute/kernel.h"
#include "compute/memory/memory_rules.h"
#include "compute/weight_cache.h"
#include "graph/core/execution_options.h"
#include "graph/core/graph.h"

namespace sennit {

struct Plan;
class PlanRunner;

// A node with the shapes of one plan: every dimension is a number, and the shape rule has passed.
struct KernelRequest {
  bool has(size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  DataType type(size_t input) const { return inputs[input]->type; }
  Shape shape(size_t input) const { return *inputs[input]->shape(); }
  Shape output_shape(size_t output = 0) const { return *outputs[output].shape(); }
  // The input, if it is a constant of the graph and so may go into `weights`; else no tensor.
  // `inputs[i]->constant` is also set for values that are constant in this plan alone.
  Tensor weight(size_t input) const {
    return has(input) ? graph.info(node.inputs[input]).constant : Tensor();
  }

  const Graph& graph;
  const Node& node;
  // Null for an omitted input.
  std::span<const TensorInfo* const> inputs;
  std::span<const TensorInfo> outputs;
  WeightCache& weights;
  const ExecutionOptions& options;
};

// One per worker, shared by all its models. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string_view name() const = 0;

  // OK if the node can run here, and otherwise why not. Judged from types, ranks and attributes.
  virtual absl::Status Supports(const Graph& graph, const Node& node) const = 0;

  // Applies the backend's own fusions and layouts, once per model. Inputs and outputs keep ONNX's
  // layout. The result may hold operators that only this backend knows.
  virtual absl::Status Lower(Graph& /*graph*/, const ExecutionOptions& /*options*/) const {
    return absl::OkStatus();
  }

  // For a node of kind `kCompute`. Runs for every new shape, so it must be cheap once the node's
  // weights are in the cache. The result keeps no reference into the request but `request.node`.
  virtual absl::StatusOr<std::unique_ptr<CompiledNode>> Compile(
      const KernelRequest& request) const = 0;

  virtual MemoryRules memory_rules() const { return {}; }

  // For a plan of this backend's compiled nodes. The runner must not outlive the backend.
  virtual absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateRunner(const Plan& plan,
                                                                         WeightCache& weights) = 0;

  // The working memory that runs are using or have left for the next.
  virtual size_t pooled_bytes() const = 0;
  // Frees what no run is using.
  virtual void TrimPools() = 0;
};

struct BackendOptions {
  // Where a device's compiled programs are kept. Empty: nowhere.
  std::filesystem::path cache_dir;
  // Where `sennit tune` keeps what it found. Empty: sennit/tuning in the user's data folder.
  std::filesystem::path tuning_dir;
};

// Makes the backend "cpu", "reference", "opencl" or "opencl:DEVICE". "auto" is "cpu".
absl::StatusOr<std::shared_ptr<Backend>> CreateBackend(std::string_view name,
                                                       const BackendOptions& options = {});

}  // namespace sennit
