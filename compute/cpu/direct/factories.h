// Convolutions for which one matrix product per layer is a poor fit. All are channels-last.
#pragma once

#include "compute/cpu/kernels/factories.h"

namespace sennit::cpu {

KernelFactory CreateDepthwiseConv;
KernelFactory CreatePlanarConv;
KernelFactory CreateStemConv;
// These two cover every case of their operators.
KernelFactory CreateSeparableBlock;
KernelFactory CreateConvTranspose;

}  // namespace sennit::cpu
