// Convolution into some of the channels of a wider tensor.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// As `CreateGemmConv`, with output pixels (and the residual's) `output_stride` floats apart.
MaybeKernel CreateConvIntoSlice(const KernelRequest& request, const Microkernels& isa,
                                size_t output_stride);

}  // namespace sennit::cpu
