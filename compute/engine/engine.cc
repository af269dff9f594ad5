#include "compute/engine/engine.h"

#include <mutex>
#include <utility>

#include "compute/executor/executable.h"
#include "compute/reference/reference_backend.h"
#include "compute/thread_pool.h"
#include "graph/builder/network.h"
#include "graph/core/status.h"
#include "graph/onnx/import.h"
#include "graph/passes/optimise.h"

namespace sennit {
namespace {

constexpr int kMostEngineThreads = 1024;

}  // namespace

struct Engine::State {
  explicit State(int thread_count) : threads(thread_count), pool(thread_count) {}

  absl::StatusOr<std::vector<Tensor>> Run(std::span<const Tensor> inputs) {
    // Left to itself, a run may return one of its inputs or a read-only constant.
    RunOptions options{.allocate_output = Tensor::Allocate};
    if (threads == 1) return executable->Run(inputs, options);
    const std::lock_guard lock(pool_mutex);
    const ThreadPool::Grant grant(pool, threads);
    options.pool = &pool;
    return executable->Run(inputs, options);
  }

  const int threads;
  std::mutex pool_mutex;
  ThreadPool pool;
  std::unique_ptr<Executable> executable;
};

Tensor Engine::Result::output(std::string_view name) const {
  for (const NamedTensor& output : outputs) {
    if (output.name == name) return output.tensor;
  }
  return {};
}

absl::StatusOr<Engine> Engine::Load(const std::filesystem::path& file,
                                    const EngineOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, ImportOnnxFile(file));
  return FromGraph(std::move(graph), options);
}

absl::StatusOr<Engine> Engine::Load(const builder::Network& network, const EngineOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(Graph graph, network.ToGraph());
  return FromGraph(std::move(graph), options);
}

absl::StatusOr<Engine> Engine::FromGraph(Graph graph, const EngineOptions& options) {
  if (options.threads < 1 || options.threads > kMostEngineThreads) {
    return Invalid("threads must be from 1 to %d, not %d", kMostEngineThreads, options.threads);
  }
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Backend> backend,
                          CreateBackend(options.backend, {.cache_dir = options.cache_dir}));
  SENNIT_RETURN_IF_ERROR(Optimise(graph, reference::ReferenceEvaluator()));
  auto state = std::make_shared<State>(options.threads);
  SENNIT_ASSIGN_OR_RETURN(
      state->executable,
      Executable::Create(std::move(graph), std::move(backend), {.precision = options.precision}));
  return Engine(std::move(state));
}

const std::vector<TensorSpec>& Engine::inputs() const {
  return state_->executable->signature().inputs;
}

const std::vector<TensorSpec>& Engine::outputs() const {
  return state_->executable->signature().outputs;
}

absl::StatusOr<Engine::Result> Engine::Run(std::vector<NamedTensor> inputs) const {
  const Signature& signature = state_->executable->signature();
  SENNIT_ASSIGN_OR_RETURN(const std::vector<Tensor> ordered,
                          signature.OrderInputs(std::move(inputs)));
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, state_->Run(ordered));
  Result result;
  for (size_t i = 0; i < tensors.size(); ++i) {
    result.outputs.push_back({signature.outputs[i].name, std::move(tensors[i])});
  }
  return result;
}

}  // namespace sennit
