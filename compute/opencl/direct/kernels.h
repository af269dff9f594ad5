// Layers that slide a window over an image without becoming a matrix product.
#pragma once

#include "compute/opencl/kernel_builder.h"

namespace sennit::opencl::direct {

// For a lowered convolution. Proposes nothing unless each group has one input channel.
void ProposeDepthwise(const KernelRequest& request, Candidates& candidates);
void ProposeTransposed(const KernelRequest& request, const DeviceInfo& device,
                       Candidates& candidates);
// For a pool with one output, lowered or not.
void ProposePool(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates);

// An input that is [channels..., taps], as `f32` [taps, channels...]. Null if it is omitted. A
// constant is packed once, and anything else by a launch that this adds.
Argument TapsFirst(KernelBuilder& builder, const KernelRequest& request, size_t input,
                   int64_t taps);

}  // namespace sennit::opencl::direct
