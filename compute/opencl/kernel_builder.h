// How an operator's implementation says what to run on the device.
#pragma once

#include <functional>

#include "compute/backend.h"
#include "compute/opencl/launch.h"
#include "graph/ops/activation.h"

namespace sennit::opencl {

// Tensors and scratch regions start on a line of any GPU's cache, unless they are part of another.
inline constexpr size_t kLineBytes = 256;

constexpr int64_t DivideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

// Keeps the first error, so that no call needs a check.
class KernelBuilder {
 public:
  KernelBuilder(Device& device, const KernelRequest& request, std::string name);

  // See `WeightCache::Get`; `sources` come from `KernelRequest::weight`.
  SharedBuffer Pack(std::initializer_list<Tensor> sources, std::string_view format, size_t size,
                    WeightCache::Packer pack);
  // A small table that depends on this plan's shapes.
  SharedBuffer Upload(std::span<const std::byte> bytes);
  Scratch AddScratch(size_t size);
  // See `KernelTraits::in_place_inputs`.
  void AllowInPlace(size_t input) { kernel_->traits_.in_place_inputs.push_back(input); }
  // `message` says what is wrong with the request if the kernel raises the flag.
  Fault AddFault(std::string message);

  // Fails if the group or its local memory is too large for the device.
  void Launch(const ProgramSpec& program, std::string_view function, Extents groups,
              Extents group_size, std::vector<Argument> arguments);
  // For a function whose work-items are independent. It is run for at least `items` of them along
  // axis 0, and must return at once in the others.
  void LaunchEach(const ProgramSpec& program, std::string_view function, int64_t items,
                  std::vector<Argument> arguments);

  void Fail(const absl::Status& error) { status_.Update(error); }
  absl::StatusOr<std::unique_ptr<DeviceKernel>> Finish() &&;

 private:
  // Null after an error.
  const Function* Find(const ProgramSpec& program, std::string_view function);
  SharedBuffer Keep(absl::StatusOr<SharedBuffer> buffer);

  Device& device_;
  const KernelRequest& request_;
  std::unique_ptr<DeviceKernel> kernel_ = std::make_unique<DeviceKernel>();
  absl::Status status_;
};

// One way to compute a node. `build` is called, if at all, while the request is still alive.
struct Candidate {
  // For profiles and tuning files, such as "gemm 128x64". Unique among a node's candidates.
  std::string name;
  std::function<void(KernelBuilder& builder)> build;
};
using Candidates = std::vector<Candidate>;

// A group of operators' kernels.
struct Family {
  // Whether `propose` will have a candidate, at any shape, for a node that is not yet lowered.
  bool (*supports)(const Graph& graph, const Node& node);
  // Appends the ways to compute a lowered node, likeliest to be fastest first; none if the node is
  // another family's. The first that builds is used, so the last should suit any device.
  void (*propose)(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates);
};

// Defines ACTIVATE(x, alpha, beta) on a `float`. The kernel takes those two as arguments, from the
// result.
[[nodiscard]] ops::Activation DefineActivation(ProgramSpec& program, ops::Activation activation);

// The weight cache's copy on the device; see `WeightCache::Get`.
absl::StatusOr<SharedBuffer> PackOnDevice(Device& device, WeightCache& weights,
                                          std::initializer_list<Tensor> sources,
                                          std::string_view format, size_t size,
                                          WeightCache::Packer pack);

}  // namespace sennit::opencl
