// The backend's kernels for quantised graphs.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// For channels-last nodes. The last convolution and the pool cover every case.
KernelFactory CreateIntegerDepthwise;
KernelFactory CreateIntegerConv;
KernelFactory CreateBytePool;

KernelFactory CreateIntegerMatMul;
KernelFactory CreateQuantisedAdd;
KernelFactory CreateQuantize;
KernelFactory CreateDequantize;
KernelFactory CreateDynamicQuantize;

}  // namespace sennit::cpu
