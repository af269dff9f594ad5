#include "compute/opencl/kernel_builder.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace sennit::opencl {
namespace {

constexpr size_t kIndependentGroupSize = 256;

}  // namespace

KernelBuilder::KernelBuilder(Device& device, const KernelRequest& request, std::string name)
    : device_(device), request_(request) {
  kernel_->traits_.name = std::move(name);
}

SharedBuffer KernelBuilder::Pack(std::initializer_list<Tensor> sources, std::string_view format,
                                 size_t size, WeightCache::Packer pack) {
  if (!status_.ok()) return nullptr;
  return Keep(PackOnDevice(device_, request_.weights, sources, format, size, pack));
}

SharedBuffer KernelBuilder::Upload(std::span<const std::byte> bytes) {
  return Keep(device_.Upload(bytes));
}

Scratch KernelBuilder::AddScratch(size_t size) {
  size_t& total = kernel_->traits_.scratch_bytes;
  const Scratch region{AlignUp(total, kLineBytes), size};
  total = region.offset + size;
  if (total > device_.info().largest_allocation) {
    Fail(Error(absl::StatusCode::kResourceExhausted,
               "%d bytes of scratch memory are needed, and the device allows at most %d", total,
               device_.info().largest_allocation));
  }
  return region;
}

Fault KernelBuilder::AddFault(std::string message) {
  kernel_->fault_message = std::move(message);
  return {};
}

void KernelBuilder::Launch(const ProgramSpec& program, std::string_view function, Extents groups,
                           Extents group_size, std::vector<Argument> arguments) {
  if (groups.x * groups.y * groups.z == 0) return;
  const Function* found = Find(program, function);
  if (found == nullptr) return;
  const size_t items = group_size.x * group_size.y * group_size.z;
  if (items > found->largest_group || found->local_bytes > device_.info().local_bytes) {
    return Fail(Unsupported(
        "%s needs %d work-items and %d bytes of local memory, and the device allows %d and %d",
        function, items, found->local_bytes, found->largest_group, device_.info().local_bytes));
  }
  kernel_->launches.push_back({found, groups, group_size, std::move(arguments)});
}

void KernelBuilder::LaunchEach(const ProgramSpec& program, std::string_view function, int64_t items,
                               std::vector<Argument> arguments) {
  const Function* found = Find(program, function);
  if (found == nullptr || items == 0) return;
  const size_t size = std::bit_floor(std::min(kIndependentGroupSize, found->largest_group));
  kernel_->launches.push_back(
      {found, {static_cast<size_t>(DivideUp(items, size))}, {size}, std::move(arguments)});
}

absl::StatusOr<std::unique_ptr<DeviceKernel>> KernelBuilder::Finish() && {
  SENNIT_RETURN_IF_ERROR(status_);
  return std::move(kernel_);
}

const Function* KernelBuilder::Find(const ProgramSpec& program, std::string_view function) {
  if (!status_.ok()) return nullptr;
  const absl::StatusOr<const Function*> found = device_.programs().Get(program, function);
  Fail(found.status());
  return found.value_or(nullptr);
}

SharedBuffer KernelBuilder::Keep(absl::StatusOr<SharedBuffer> buffer) {
  Fail(buffer.status());
  return std::move(buffer).value_or(nullptr);
}

ops::Activation DefineActivation(ProgramSpec& program, ops::Activation activation) {
  // By kind. None is a clip to the whole range, which halves the number of programs.
  static constexpr auto kFunctions =
      std::to_array<std::string_view>({"", "clip", "leaky_relu", "sigmoid", "hard_sigmoid",
                                       "hard_swish", "silu", "tanh", "gelu", "gelu_tanh"});
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (!activation) activation = {ops::Activation::Kind::kClip, -kInfinity, kInfinity};
  program.Define("ACTIVATE",
                 absl::StrFormat("activate_%s", kFunctions[static_cast<size_t>(activation.kind)]));
  return activation;
}

absl::StatusOr<SharedBuffer> PackOnDevice(Device& device, WeightCache& weights,
                                          std::initializer_list<Tensor> sources,
                                          std::string_view format, size_t size,
                                          WeightCache::Packer pack) {
  const auto upload =
      [&](const std::shared_ptr<Buffer>& packed) -> absl::StatusOr<std::shared_ptr<const void>> {
    return device.Upload(packed->bytes());
  };
  SENNIT_ASSIGN_OR_RETURN(const auto kept, weights.GetMoved(sources, format, size, pack, upload));
  return std::static_pointer_cast<const DeviceBuffer>(kept);
}

}  // namespace sennit::opencl
