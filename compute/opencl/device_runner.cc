#include "compute/opencl/device_runner.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {
namespace {

const DeviceKernel& KernelOf(const Plan::Step& step) {
  return static_cast<const DeviceKernel&>(*step.kernel);
}

// What a plan's runs share.
struct Bindings {
  // By address. Parts of one constant are separate buffers.
  std::map<std::tuple<size_t, size_t, size_t>, SharedBuffer> constants;
  // The steps that can raise a fault. Each has a flag of its own.
  std::vector<const Plan::Step*> faulting;
};

std::span<const std::byte> ConstantBytes(const Plan& plan, Plan::Address address) {
  return plan.constants[address.base - plan.first_constant_base].bytes().subspan(address.offset,
                                                                                 address.size);
}

// One run. The lane's blobs are the fault flags, the arena's, and one for each input and output.
class DeviceRun {
 public:
  DeviceRun(const Plan& plan, const Bindings& bindings, Lane& lane)
      : plan_(plan),
        bindings_(bindings),
        lane_(lane),
        flags_(bindings.faulting.size() * kAlignment) {}

  absl::Status Enqueue(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                       int repeats) {
    SENNIT_RETURN_IF_ERROR(Reserve(inputs, outputs));
    SENNIT_RETURN_IF_ERROR(lane_.Write(flags_, lane_.blob(kFlagBlob)));
    for (size_t i = 0; i < inputs.size(); ++i) {
      SENNIT_RETURN_IF_ERROR(lane_.Write(inputs[i].bytes(), lane_.blob(first_input_blob() + i)));
    }
    for (int round = 0; round < repeats; ++round) {
      events_.clear();
      for (const Plan::Step& step : plan_.steps) {
        const absl::Status status = EnqueueStep(step);
        if (!status.ok()) return WithContext(status, Describe(*step.node));
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      SENNIT_RETURN_IF_ERROR(Fetch(plan_.outputs[i].address, outputs[i].bytes()));
    }
    return lane_.Read(lane_.blob(kFlagBlob), 0, flags_);
  }

  // The rest is for when the lane has finished.
  absl::Status FirstFault() const {
    const auto raised = std::ranges::find_if(flags_, [](std::byte b) { return b != std::byte{0}; });
    if (raised == flags_.end()) return absl::OkStatus();
    const Plan::Step& step = *bindings_.faulting[(raised - flags_.begin()) / kAlignment];
    return Invalid("%s: %s", Describe(*step.node), KernelOf(step).fault_message);
  }

  // The device's clock is set so that the last kernel ended now.
  void Report(const RunOptions& options) const {
    if (events_.empty()) return;
    const auto read = [&](size_t event, cl_profiling_info point) {
      return std::chrono::nanoseconds(
          Query<cl_ulong>(clGetEventProfilingInfo, events_[event].get(), point));
    };
    const auto origin =
        std::chrono::steady_clock::now() - read(events_.size() - 1, CL_PROFILING_COMMAND_END);
    size_t next = 0;
    for (const Plan::Step& step : plan_.steps) {
      const size_t first = std::exchange(next, next + KernelOf(step).launches.size());
      if (first == next) continue;
      options.observer({*plan_.graph, *step.node, step.kernel->traits().name, step.flops,
                        origin + read(first, CL_PROFILING_COMMAND_START),
                        origin + read(next - 1, CL_PROFILING_COMMAND_END)});
    }
  }

 private:
  static constexpr size_t kFlagBlob = 0;
  static constexpr size_t kFirstArenaBlob = 1;

  size_t first_input_blob() const { return kFirstArenaBlob + plan_.blob_starts.size(); }

  absl::Status Reserve(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
    absl::InlinedVector<size_t, 16> sizes = {flags_.size()};
    const std::vector<size_t>& starts = plan_.blob_starts;
    for (size_t i = 0; i < starts.size(); ++i) {
      sizes.push_back((i + 1 < starts.size() ? starts[i + 1] : plan_.arena_bytes) - starts[i]);
    }
    size_t transfers = 2 * AlignUp(flags_.size());
    for (const std::span<const Tensor> tensors : {inputs, outputs}) {
      for (const Tensor& tensor : tensors) {
        sizes.push_back(tensor.bytes().size());
        transfers += AlignUp(sizes.back());
      }
    }
    return lane_.Reserve(sizes, transfers);
  }

  Pointer Locate(Plan::Address address) const {
    if (address.size == 0) return {};
    if (address.base >= plan_.first_constant_base) {
      return {bindings_.constants.at({address.base, address.offset, address.size})->memory()};
    }
    if (address.base != Plan::kArenaBase) {
      return {lane_.blob(first_input_blob() + address.base - Plan::kFirstInputBase),
              address.offset};
    }
    const auto start = std::ranges::upper_bound(plan_.blob_starts, address.offset) - 1;
    return {lane_.blob(kFirstArenaBlob + (start - plan_.blob_starts.begin())),
            address.offset - *start};
  }

  Pointer Resolve(const Plan::Step& step, const Operand& operand) const {
    if (const auto* input = std::get_if<Input>(&operand)) {
      return input->index < step.inputs.size() ? Locate(step.inputs[input->index]) : Pointer();
    }
    if (const auto* output = std::get_if<Output>(&operand)) {
      return output->index < step.outputs.size() ? Locate(step.outputs[output->index]) : Pointer();
    }
    if (const auto* scratch = std::get_if<Scratch>(&operand)) {
      return Locate({step.scratch.base, step.scratch.offset + scratch->offset, scratch->size});
    }
    const size_t flag = std::ranges::find(bindings_.faulting, &step) - bindings_.faulting.begin();
    return {lane_.blob(kFlagBlob), flag * kAlignment};
  }

  absl::Status EnqueueStep(const Plan::Step& step) {
    const auto resolve = [&](const Operand& operand) { return Resolve(step, operand); };
    for (const Launch& launch : KernelOf(step).launches) {
      cl_event event = nullptr;
      SENNIT_RETURN_IF_ERROR(
          launch.Enqueue(lane_.queue(), resolve, lane_.profiles() ? &event : nullptr));
      if (event != nullptr) events_.emplace_back(event);
    }
    return absl::OkStatus();
  }

  absl::Status Fetch(Plan::Address address, std::span<std::byte> target) {
    if (target.empty()) return absl::OkStatus();
    if (address.base >= plan_.first_constant_base) {
      std::ranges::copy(ConstantBytes(plan_, address), target.begin());
      return absl::OkStatus();
    }
    const Pointer source = Locate(address);
    return lane_.Read(source.buffer, source.first_byte, target);
  }

  const Plan& plan_;
  const Bindings& bindings_;
  Lane& lane_;
  std::vector<std::byte> flags_;
  // One for each launch, if the lane profiles.
  std::vector<Handle<cl_event>> events_;
};

class DeviceRunner final : public PlanRunner {
 public:
  DeviceRunner(Device& device, LanePool& lanes, const int& repeats)
      : device_(device), lanes_(lanes), repeats_(repeats) {}

  absl::Status Bind(const Plan& plan, const Plan::Step& step, WeightCache& weights) {
    if (!KernelOf(step).fault_message.empty()) bindings_.faulting.push_back(&step);
    for (const Launch& launch : KernelOf(step).launches) {
      for (const Argument& argument : launch.arguments) {
        const auto* input = std::get_if<Input>(argument.operand());
        if (input == nullptr || input->index >= step.inputs.size()) continue;
        SENNIT_RETURN_IF_ERROR(BindConstant(plan, step, input->index, weights));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Run(const Plan& plan, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, const RunOptions& options) const override {
    SENNIT_ASSIGN_OR_RETURN(std::unique_ptr<Lane> lane, lanes_.Borrow(options.observer != nullptr));
    DeviceRun run(plan, bindings_, *lane);
    absl::Status status = run.Enqueue(inputs, outputs, repeats_);
    status.Update(lane->Finish());
    // A lane that failed is dropped, and its memory with it.
    SENNIT_RETURN_IF_ERROR(status);
    lanes_.Return(std::move(lane));
    if (options.observer) run.Report(options);
    return run.FirstFault();
  }

 private:
  // The graph's constants are uploaded once for all plans, and the plan's own go with it.
  absl::Status BindConstant(const Plan& plan, const Plan::Step& step, size_t input,
                            WeightCache& weights) {
    const Plan::Address address = step.inputs[input];
    if (address.base < plan.first_constant_base) return absl::OkStatus();
    SharedBuffer& buffer = bindings_.constants[{address.base, address.offset, address.size}];
    if (buffer) return absl::OkStatus();
    const std::span<const std::byte> bytes = ConstantBytes(plan, address);
    const auto copy = [&](std::span<std::byte> to) { std::ranges::copy(bytes, to.begin()); };
    const Tensor& weight = plan.graph->info(step.node->inputs[input]).constant;
    SENNIT_ASSIGN_OR_RETURN(
        buffer, weight ? PackOnDevice(device_, weights, {weight}, "plain", bytes.size(), copy)
                       : device_.Upload(bytes));
    return absl::OkStatus();
  }

  Device& device_;
  LanePool& lanes_;
  const int& repeats_;
  Bindings bindings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const PlanRunner>> CreateDeviceRunner(
    const Plan& plan, WeightCache& weights, Device& device, LanePool& lanes, const int& repeats) {
  auto runner = std::make_unique<DeviceRunner>(device, lanes, repeats);
  for (const Plan::Step& step : plan.steps) {
    SENNIT_RETURN_IF_ERROR(runner->Bind(plan, step, weights));
  }
  return runner;
}

}  // namespace sennit::opencl
