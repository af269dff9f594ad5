#include "compute/opencl/tuning/test_rig.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <random>

namespace sennit::opencl {
namespace {

// Seeded tensors repeat after this many elements: a prime, so that no two rows or tiles are alike.
constexpr int64_t kSeededPeriod = 65521;
// NaN in every float type.
constexpr cl_uchar kGarbage = 0xff;
constexpr int64_t kComparingItems = int64_t{1} << 15;

size_t BytesOf(const TensorInfo& info) {
  return ElementCount(*info.shape()) * ElementSize(info.type);
}

cl_mem MemoryOf(const std::vector<SharedBuffer>& buffers, size_t index) {
  return index < buffers.size() && buffers[index] ? buffers[index]->memory() : nullptr;
}

}  // namespace

void FillWithRepeats(std::span<const std::byte> period, std::span<std::byte> target) {
  for (std::span<std::byte> rest = target; !rest.empty();) {
    const size_t size = std::min(rest.size(), period.size());
    std::ranges::copy(period.first(size), rest.begin());
    rest = rest.subspan(size);
  }
}

absl::StatusOr<Tensor> SeededTensor(DataType type, const Shape& shape) {
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type, shape));
  std::mt19937 random;  // NOLINT(cert-msc*): the default seed makes runs repeatable.
  const bool is_byte = type == DataType::kInt8 || type == DataType::kUint8;
  Floats values(std::min(kSeededPeriod, tensor.element_count()));
  for (float& value : values) {
    value = kFloatTypes.contains(type) ? (static_cast<float>(random() >> 8) * 0x1p-23F) - 1
                                       : static_cast<float>(random() % (is_byte ? 256 : 2));
    if (type == DataType::kInt8) value -= 128;
  }
  SENNIT_ASSIGN_OR_RETURN(const Tensor period, Tensor::Allocate(type, {std::ssize(values)}));
  ConvertElements(Tensor::Vector(values), period);
  FillWithRepeats(period.bytes(), tensor.bytes());
  return tensor;
}

absl::StatusOr<std::unique_ptr<DeviceKernel>> BuildCandidate(Device& device,
                                                             const KernelRequest& request,
                                                             WeightCache& weights,
                                                             const Candidate& candidate) {
  const KernelRequest trial{request.graph,   request.node, request.inputs,
                            request.outputs, weights,      request.options};
  KernelBuilder builder(device, trial, candidate.name);
  candidate.build(builder);
  return std::move(builder).Finish();
}

absl::StatusOr<TestRig> TestRig::Create(Device& device, const KernelRequest& request) {
  TestRig rig(device, request);
  SENNIT_ASSIGN_OR_RETURN(rig.queue_, device.CreateQueue(0));
  SENNIT_ASSIGN_OR_RETURN(rig.report_, device.Allocate(2 * sizeof(cl_uint)));
  for (const TensorInfo* input : request.inputs) {
    SharedBuffer& buffer = rig.inputs_.emplace_back();
    if (input == nullptr || BytesOf(*input) == 0) continue;
    SENNIT_ASSIGN_OR_RETURN(const Tensor values, input->constant
                                                     ? input->constant
                                                     : SeededTensor(input->type, *input->shape()));
    SENNIT_ASSIGN_OR_RETURN(buffer, device.Upload(values.bytes()));
  }
  for (auto* buffers : {&rig.outputs_, &rig.expected_}) {
    for (const TensorInfo& output : request.outputs) {
      SharedBuffer& buffer = buffers->emplace_back();
      if (BytesOf(output) == 0) continue;
      SENNIT_ASSIGN_OR_RETURN(buffer, device.Allocate(BytesOf(output)));
    }
  }
  return rig;
}

absl::Status TestRig::Expect(const DeviceKernel& kernel) {
  SENNIT_ASSIGN_OR_RETURN(bool faulted, RunAfresh(kernel));
  if (faulted) {
    // An axis of one element has no index 1.
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] && !request_.inputs[i]->constant && kIndexTypes.contains(request_.type(i))) {
        SENNIT_RETURN_IF_ERROR(Fill(inputs_[i], 0));
      }
    }
    SENNIT_ASSIGN_OR_RETURN(faulted, RunAfresh(kernel));
  }
  if (faulted) return Invalid("with made-up operands, %s", kernel.fault_message);
  std::swap(outputs_, expected_);
  return absl::OkStatus();
}

absl::StatusOr<double> TestRig::Deviation(const DeviceKernel& kernel) {
  SENNIT_ASSIGN_OR_RETURN(const bool faulted, RunAfresh(kernel));
  double worst = faulted ? std::numeric_limits<double>::infinity() : 0;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs_[i]) continue;
    SENNIT_ASSIGN_OR_RETURN(const double deviation, CompareOutput(i));
    worst = std::max(worst, deviation);
  }
  return worst;
}

// Not by the device's clock: on a queue that profiles, NVIDIA's driver takes longer to accept a
// launch than a small kernel takes to run.
absl::StatusOr<double> TestRig::Seconds(const DeviceKernel& kernel, int runs) {
  const auto resolve = [&](const Operand& operand) { return Resolve(operand); };
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; ++run) {
    for (const Launch& launch : kernel.launches) {
      SENNIT_RETURN_IF_ERROR(launch.Enqueue(queue_.get(), resolve, nullptr));
    }
  }
  SENNIT_RETURN_IF_ERROR(Check(clFinish(queue_.get()), "time a kernel"));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

absl::Status TestRig::Fill(const SharedBuffer& buffer, cl_uchar value) {
  if (!buffer || buffer->size() == 0) return absl::OkStatus();
  return Check(clEnqueueFillBuffer(queue_.get(), buffer->memory(), &value, sizeof(value), 0,
                                   buffer->size(), 0, nullptr, nullptr),
               "fill a buffer");
}

absl::Status TestRig::Read(const SharedBuffer& buffer, std::span<std::byte> target) {
  return Check(clEnqueueReadBuffer(queue_.get(), buffer->memory(), CL_TRUE, 0, target.size(),
                                   target.data(), 0, nullptr, nullptr),
               "run a kernel");
}

absl::StatusOr<bool> TestRig::RunAfresh(const DeviceKernel& kernel) {
  scratch_.reset();
  SENNIT_ASSIGN_OR_RETURN(scratch_, device_.Allocate(kernel.traits().scratch_bytes));
  SENNIT_RETURN_IF_ERROR(Fill(scratch_, kGarbage));
  for (const SharedBuffer& output : outputs_) SENNIT_RETURN_IF_ERROR(Fill(output, kGarbage));
  SENNIT_RETURN_IF_ERROR(Fill(report_, 0));
  SENNIT_RETURN_IF_ERROR(Seconds(kernel, 1).status());
  std::array<cl_int, 1> flag{};
  SENNIT_RETURN_IF_ERROR(Read(report_, std::as_writable_bytes(std::span(flag))));
  return flag[0] != 0;
}

Pointer TestRig::Resolve(const Operand& operand) const {
  if (const auto* input = std::get_if<Input>(&operand)) return {MemoryOf(inputs_, input->index)};
  if (const auto* output = std::get_if<Output>(&operand))
    return {MemoryOf(outputs_, output->index)};
  const auto* scratch = std::get_if<Scratch>(&operand);
  if (scratch == nullptr) return {report_->memory()};
  return scratch->size > 0 ? Pointer{scratch_->memory(), scratch->offset} : Pointer();
}

// On the device, since reading back every candidate's output would take most of the time.
absl::StatusOr<double> TestRig::CompareOutput(size_t index) {
  const TensorInfo& output = request_.outputs[index];
  const bool is_float = kFloatTypes.contains(output.type);
  ProgramSpec program({"tuning/compare.cl"});
  program.Define("T", output.type);
  program.Define("IS_FLOAT", int64_t{is_float ? 1 : 0});
  KernelBuilder builder(device_, request_, "compare");
  builder.LaunchEach(
      program, "compare", kComparingItems,
      {outputs_[index], expected_[index], ElementCount(*output.shape()), Argument(report_)});
  SENNIT_ASSIGN_OR_RETURN(const auto comparison, std::move(builder).Finish());
  SENNIT_RETURN_IF_ERROR(Fill(report_, 0));
  SENNIT_RETURN_IF_ERROR(Seconds(*comparison, 1).status());
  std::array<float, 2> result{};
  SENNIT_RETURN_IF_ERROR(Read(report_, std::as_writable_bytes(std::span(result))));
  const auto [difference, magnitude] = result;
  return difference == 0 ? 0.0 : double{difference} / magnitude;
}

}  // namespace sennit::opencl
