// Runs a product with multiply.cl, and the passes around it.
#pragma once

#include "compute/opencl/tensor_core/tiling.h"

namespace sennit::opencl::tensor_core {

// Capability 8.0 is the first with `cp.async` and TF32.
inline bool HasTensorCores(const DeviceInfo& device) { return device.nvidia_capability >= 80; }

// The emulation runs on any device, and is for tests.
enum class Instructions : uint8_t { kPtx, kEmulated };

Candidate MakeCandidate(const KernelRequest& request, const ChunkedProduct& product,
                        const WarpTiling& tiling, Instructions instructions);

}  // namespace sennit::opencl::tensor_core
