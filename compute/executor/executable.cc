#include "compute/executor/executable.h"

#include <algorithm>

#include "compute/executor/program.h"

namespace sennit {

struct Executable::State {
  ModelContext model;
  std::unique_ptr<Program> program;
};

Executable::Executable(Signature signature, std::unique_ptr<State> state)
    : signature_(std::move(signature)), state_(std::move(state)) {}

Executable::~Executable() = default;

absl::StatusOr<std::unique_ptr<Executable>> Executable::Create(Graph graph,
                                                               std::shared_ptr<Backend> backend,
                                                               const ExecutionOptions& options,
                                                               const ModelLimits& limits) {
  Signature signature = Signature::Of(graph);
  auto state = std::make_unique<State>();
  state->model.backend = std::move(backend);
  state->model.options = options;
  state->model.limits = limits;
  SENNIT_ASSIGN_OR_RETURN(state->program, Program::Create(std::move(graph), state->model));
  return std::unique_ptr<Executable>(new Executable(std::move(signature), std::move(state)));
}

absl::StatusOr<std::vector<Tensor>> Executable::Run(std::span<const Tensor> inputs,
                                                    const RunOptions& options) const {
  if (options.pool == nullptr) {
    ThreadPool calling_thread(1);
    return Run(inputs, {&calling_thread, options.allocate_output, options.observer, options.admit});
  }
  SENNIT_RETURN_IF_ERROR(signature_.CheckInputs(inputs));
  RunBudget budget(state_->model.limits);
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                          state_->program->Run(inputs, options, budget));
  for (size_t i = 0; options.allocate_output && i < outputs.size(); ++i) {
    if (state_->program->PlansOutput(i)) continue;
    const Tensor source = outputs[i];
    SENNIT_RETURN_IF_ERROR(budget.Keep(source.bytes().size()));
    SENNIT_ASSIGN_OR_RETURN(outputs[i], options.allocate_output(source.type(), source.shape()));
    std::ranges::copy(source.bytes(), outputs[i].bytes().begin());
  }
  return outputs;
}

absl::Status Executable::WarmUp(std::span<const TensorInfo> inputs) const {
  if (inputs.size() != signature_.inputs.size()) {
    return Invalid("expected %d inputs, got %d", signature_.inputs.size(), inputs.size());
  }
  return state_->program->WarmUp(inputs);
}

MemoryUse Executable::memory_use() const {
  MemoryUse use{.packed_weight_bytes = state_->model.weights.resident_bytes()};
  state_->program->Measure(use);
  return use;
}

}  // namespace sennit
