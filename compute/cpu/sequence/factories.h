// The kernels of sequence models, all for FP32.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

KernelFactory CreateAttention;
KernelFactory CreateGroupNorm;
KernelFactory CreateLayerNorm;
KernelFactory CreateRecurrent;

}  // namespace sennit::cpu
