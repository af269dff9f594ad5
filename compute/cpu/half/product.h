// Convolutions and matrix products with constant float32 weights, multiplied in 16 bits.
#pragma once

#include "compute/cpu/gemm/panels.h"
#include "compute/cpu/half/microkernels.h"
#include "compute/cpu/kernels/factories.h"
#include "compute/cpu/kernels/image_window.h"

namespace sennit::cpu {

// Input 0 is the image, and input 1 the weights. A matrix is an image whose pixels are its rows.
struct HalfProduct {
  ImageWindow window;
  size_t groups = 1;
  size_t output_channels = 0;
  Panels::Source source = Panels::Source::kColumnMajor;
  float scale = 1;
  ops::Activation activation;
  // The positions of these inputs, which the node may lack.
  size_t bias = 0;
  size_t residual = 0;
};

// Null if the request's precision is float32 here, or the weights are not constant.
MaybeKernel CreateHalfProduct(const KernelRequest& request, const Microkernels& isa,
                              const HalfProduct& product);

// Covers every `kHalfConv` node.
KernelFactory CreateHalfConv;

}  // namespace sennit::cpu
