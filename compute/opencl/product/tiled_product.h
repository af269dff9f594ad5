// Launches tiled.cl.
#pragma once

#include "compute/opencl/product/operands.h"
#include "compute/opencl/product/tiling.h"

namespace sennit::opencl {

struct ProductOperands {
  DeviceFloats a;
  // See `PrepareB`.
  DeviceFloats b;
  ProductTail tail;
  bool half_arithmetic = false;
};

// Takes only the geometry and the batch from `problem`.
void LaunchTiledProduct(KernelBuilder& builder, const DeviceInfo& device,
                        const ProductProblem& problem, const ProductTiling& tiling,
                        const ProductOperands& operands);

}  // namespace sennit::opencl
