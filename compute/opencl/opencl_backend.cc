#include "compute/opencl/opencl_backend.h"

#include <algorithm>

#include "compute/lowering/batch_norm.h"
#include "compute/lowering/layout.h"
#include "compute/lowering/widen.h"
#include "compute/opencl/attention/packed_attention.h"
#include "compute/opencl/device_runner.h"
#include "compute/opencl/elementwise/chain.h"
#include "compute/opencl/families.h"
#include "compute/opencl/half_storage.h"
#include "compute/opencl/reduction/kernels.h"

namespace sennit::opencl {
namespace {

// Kernels index with `int`, and may look up to a tile past the end.
constexpr int64_t kMostDeviceElements = (int64_t{1} << 31) - (int64_t{1} << 20);

absl::Status CheckSize(const TensorInfo& tensor) {
  const int64_t count = ElementCount(*tensor.shape());
  if (count <= kMostDeviceElements) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "a tensor has %d elements, and the opencl backend allows at most %d", count,
               kMostDeviceElements);
}

}  // namespace

absl::StatusOr<std::shared_ptr<OpenClBackend>> OpenClBackend::Create(const DeviceInfo& info,
                                                                     Settings settings) {
  SENNIT_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, Device::Open(info, settings.cache_dir));
  return std::shared_ptr<OpenClBackend>(new OpenClBackend(std::move(device), std::move(settings)));
}

absl::Status OpenClBackend::Supports(const Graph& graph, const Node& node) const {
  const OperatorKind kind = node.schema->kind;
  if (kind == OperatorKind::kView || kind == OperatorKind::kShapeQuery) return absl::OkStatus();
  if (kind == OperatorKind::kDataDependent) {
    return Unsupported("the shapes of %s depend on its data, so it runs on the host",
                       node.op_type());
  }
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value == kNoValue || !TypeName(graph.info(value).type).empty()) continue;
      return Unsupported("the opencl backend has no %s tensors", ToString(graph.info(value).type));
    }
  }
  const auto supports = [&](const Family* family) { return family->supports(graph, node); };
  if (std::ranges::any_of(kFamilies, supports)) return absl::OkStatus();
  return Unsupported("the opencl backend has no kernel for this %s", node.op_type());
}

absl::Status OpenClBackend::Lower(Graph& graph, const ExecutionOptions& options) const {
  SENNIT_RETURN_IF_ERROR(WidenHalfArithmetic(graph, {DataType::kBfloat16}));
  SENNIT_RETURN_IF_ERROR(ExpandBatchNorms(graph));
  SENNIT_RETURN_IF_ERROR(reduction::ExpandMeanVarianceNorms(graph));
  if (options.precision == Precision::kF16) SENNIT_RETURN_IF_ERROR(NarrowToHalfStorage(graph));
  SENNIT_RETURN_IF_ERROR(attention::PackAttentionOperands(graph));
  SENNIT_RETURN_IF_ERROR(LowerToChannelsLast(graph));
  return FuseChains(graph);
}

absl::StatusOr<std::unique_ptr<CompiledNode>> OpenClBackend::Compile(
    const KernelRequest& request) const {
  for (const TensorInfo* input : request.inputs) {
    if (input != nullptr) SENNIT_RETURN_IF_ERROR(CheckSize(*input));
  }
  for (const TensorInfo& output : request.outputs) SENNIT_RETURN_IF_ERROR(CheckSize(output));

  Candidates candidates;
  for (const Family* family : kFamilies) family->propose(request, device_->info(), candidates);
  if (settings_.choose) settings_.choose(*device_, request, candidates);
  absl::Status failure = absl::InternalError("the opencl backend has no kernel for it");
  for (const Candidate& candidate : candidates) {
    KernelBuilder builder(*device_, request, candidate.name);
    candidate.build(builder);
    absl::StatusOr<std::unique_ptr<DeviceKernel>> kernel = std::move(builder).Finish();
    if (kernel.ok()) return kernel;
    failure = kernel.status();
  }
  // The node is supported, so it is the device that falls short.
  return absl::IsUnimplemented(failure) ? absl::InternalError(failure.message()) : failure;
}

MemoryRules OpenClBackend::memory_rules() const {
  return {kLineBytes, kAlignment, device_->info().largest_allocation};
}

absl::StatusOr<std::unique_ptr<const PlanRunner>> OpenClBackend::CreateRunner(
    const Plan& plan, WeightCache& weights) {
  return CreateDeviceRunner(plan, weights, *device_, lanes_, settings_.repeats);
}

}  // namespace sennit::opencl
