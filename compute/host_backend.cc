#include "compute/host_backend.h"

#include <algorithm>

#include "compute/executor/plan.h"

namespace sennit {
namespace {

using Bases = absl::InlinedVector<std::byte*, 256>;

std::byte* Resolve(const Bases& bases, Plan::Address address) {
  return bases[address.base] + address.offset;
}

absl::Status RunStep(const Plan& plan, const Plan::Step& step, const KernelArgs& args,
                     const RunOptions& options) {
  const auto& kernel = static_cast<const Kernel&>(*step.kernel);
  if (!options.observer) return kernel.Run(args);
  const auto start = std::chrono::steady_clock::now();
  SENNIT_RETURN_IF_ERROR(kernel.Run(args));
  options.observer({*plan.graph, *step.node, kernel.traits().name, step.flops, start,
                    std::chrono::steady_clock::now()});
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
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = Resolve(bases, step.outputs[i]);
    const KernelArgs args{.inputs = inputs,
                          .outputs = outputs,
                          .scratch = Resolve(bases, step.scratch),
                          .first_thread_scratch = arena + plan.arena_bytes,
                          .thread_scratch_stride = plan.thread_scratch_bytes,
                          .pool = *options.pool};
    const absl::Status status = RunStep(plan, step, args, options);
    if (!status.ok()) return WithContext(status, Describe(*step.node));
  }
  return absl::OkStatus();
}

class HostRunner final : public PlanRunner {
 public:
  explicit HostRunner(PoolManager& arenas) : arenas_(arenas) {}

  absl::Status Run(const Plan& plan, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, const RunOptions& options) const override {
    SENNIT_ASSIGN_OR_RETURN(const PoolManager::Lease arena,
                            arenas_.Borrow(plan.WorkingBytes(options.pool->threads())));
    Bases bases = {nullptr, arena.data()};
    for (const std::span<const Tensor> tensors : {inputs, outputs, {plan.constants}}) {
      for (const Tensor& tensor : tensors) bases.push_back(tensor.bytes().data());
    }
    SENNIT_RETURN_IF_ERROR(RunSteps(plan, bases, options));

    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::byte* source = Resolve(bases, plan.outputs[i].address);
      const std::span<std::byte> target = outputs[i].bytes();
      if (source != target.data()) std::copy_n(source, target.size(), target.data());
    }
    return absl::OkStatus();
  }

 private:
  PoolManager& arenas_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const PlanRunner>> HostBackend::CreateRunner(
    const Plan& /*plan*/, WeightCache& /*weights*/) {
  return std::make_unique<const HostRunner>(arenas_);
}

}  // namespace sennit
