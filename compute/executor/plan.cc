#include "compute/executor/plan.h"

#include <algorithm>

namespace sennit {
namespace {

using Bases = absl::InlinedVector<std::byte*, 256>;

std::byte* Resolve(const Bases& bases, Plan::Address address) {
  return bases[address.base] + address.offset;
}

size_t OutputBytes(const Plan& plan) {
  size_t total = 0;
  for (const Plan::Output& output : plan.outputs) {
    total += ElementCount(output.result.shape) * ElementSize(output.result.type);
  }
  return total;
}

absl::Status RunObserved(const Plan& plan, const Plan::Step& step, const KernelArgs& args,
                         const RunOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  SENNIT_RETURN_IF_ERROR(step.kernel->Run(args));
  const auto end = std::chrono::steady_clock::now();
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    outputs.push_back(Tensor::Borrow(step.outputs[i].type, step.outputs[i].shape, args.outputs[i]));
  }
  options.observer(
      {*plan.graph, *step.node, step.kernel->traits().name, step.flops, start, end, outputs});
  return absl::OkStatus();
}

absl::Status RunSteps(const Plan& plan, const Bases& bases, const RunOptions& options) {
  std::byte* const arena = bases[Plan::kArenaBase];
  absl::InlinedVector<const void*, 16> inputs;
  absl::InlinedVector<void*, 16> outputs;
  for (const Plan::Step& step : plan.steps) {
    inputs.resize(step.inputs.size());
    outputs.resize(step.outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = Resolve(bases, step.inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = Resolve(bases, step.outputs[i].address);
    const KernelArgs args{.inputs = inputs,
                          .outputs = outputs,
                          .scratch = arena + step.scratch_offset,
                          .first_thread_scratch = arena + plan.arena_bytes,
                          .thread_scratch_stride = plan.thread_scratch_bytes,
                          .pool = *options.pool};
    const absl::Status status =
        options.observer ? RunObserved(plan, step, args, options) : step.kernel->Run(args);
    if (!status.ok()) return WithContext(status, Describe(*step.node));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Plan::Run(std::span<const Tensor> inputs,
                                              const RunOptions& options,
                                              PoolManager& arenas) const {
  const size_t lease_bytes = arena_bytes + (thread_scratch_bytes * options.pool->threads());
  if (options.admit) SENNIT_RETURN_IF_ERROR(options.admit(lease_bytes, OutputBytes(*this)));
  std::vector<Tensor> results(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Result& wanted = outputs[i].result;
    SENNIT_ASSIGN_OR_RETURN(results[i], outputs[i].is_graph_output && options.allocate_output
                                            ? options.allocate_output(wanted.type, wanted.shape)
                                            : Tensor::Allocate(wanted.type, wanted.shape));
  }
  SENNIT_ASSIGN_OR_RETURN(const PoolManager::Lease arena, arenas.Borrow(lease_bytes));

  Bases bases = {nullptr, arena.data()};
  for (const std::span<const Tensor> tensors : {inputs, {results}, {constants}}) {
    for (const Tensor& tensor : tensors) bases.push_back(tensor.bytes().data());
  }
  SENNIT_RETURN_IF_ERROR(RunSteps(*this, bases, options));

  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::byte* source = Resolve(bases, outputs[i].result.address);
    const std::span<std::byte> target = results[i].bytes();
    if (source != target.data()) std::copy_n(source, target.size(), target.data());
  }
  return results;
}

}  // namespace sennit
