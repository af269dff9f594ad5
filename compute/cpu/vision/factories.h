// The kernels of the vision operators.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

// Each gives null for a node of another family.
KernelFactory CreateColourKernel;
KernelFactory CreateDecodeKernel;
KernelFactory CreateEdgeKernel;
KernelFactory CreateFeatureKernel;
KernelFactory CreateFilterKernel;
KernelFactory CreatePixelKernel;
KernelFactory CreateScalingKernel;
KernelFactory CreateStatisticsKernel;
KernelFactory CreateWarpKernel;

}  // namespace sennit::cpu
