// Runs one node's kernels by themselves, on made-up operands.
#pragma once

#include <vector>

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl {

// `period` is empty only if `target` is.
void FillWithRepeats(std::span<const std::byte> period, std::span<std::byte> target);

// The same on every call. Floats lie in [-1, 1), and 8-bit integers anywhere. Other types, which
// hold indices and masks, are 0 or 1.
absl::StatusOr<Tensor> SeededTensor(DataType type, const Shape& shape);

// Packs into `weights`, so that what a loser needs does not stay with the model.
absl::StatusOr<std::unique_ptr<DeviceKernel>> BuildCandidate(Device& device,
                                                             const KernelRequest& request,
                                                             WeightCache& weights,
                                                             const Candidate& candidate);

class TestRig {
 public:
  // Constant inputs have their real values. `request` must outlive the rig.
  static absl::StatusOr<TestRig> Create(Device& device, const KernelRequest& request);

  // Runs `kernel` for the outputs that others are held to. Fails if the operands do not suit it.
  absl::Status Expect(const DeviceKernel& kernel);
  // Runs `kernel`, and returns its worst error: in floats as a share of the output's largest
  // element, and infinite in any other type.
  absl::StatusOr<double> Deviation(const DeviceKernel& kernel);
  // The mean of `runs` that follow each other with no pause, as in a model.
  absl::StatusOr<double> Seconds(const DeviceKernel& kernel, int runs);

 private:
  TestRig(Device& device, const KernelRequest& request) : device_(device), request_(request) {}

  absl::Status Fill(const SharedBuffer& buffer, cl_uchar value);
  absl::Status Read(const SharedBuffer& buffer, std::span<std::byte> target);
  // From outputs and scratch memory that hold garbage. Returns whether the kernel raised its fault.
  absl::StatusOr<bool> RunAfresh(const DeviceKernel& kernel);
  Pointer Resolve(const Operand& operand) const;
  absl::StatusOr<double> CompareOutput(size_t index);

  Device& device_;
  const KernelRequest& request_;
  Handle<cl_command_queue> queue_;
  // Null for a tensor that is omitted or empty.
  std::vector<SharedBuffer> inputs_;
  std::vector<SharedBuffer> outputs_;
  std::vector<SharedBuffer> expected_;
  // The fault flag, or the result of a comparison.
  SharedBuffer report_;
  // The current kernel's.
  SharedBuffer scratch_;
};

}  // namespace sennit::opencl
