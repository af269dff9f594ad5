// 3x3 convolution by Winograd's F(2,3) or F(4,3), in three launches: patches are transformed,
// multiplied by the weights of each point, and transformed back. All between them is FP32.
#pragma once

#include "compute/opencl/product/tiled_product.h"

namespace sennit::opencl {

// Whether the node's shape suits it, and the model and the source of its input allow it.
bool MayUseWinograd(const KernelRequest& request, const ProductProblem& problem);

class WinogradConvolution {
 public:
  // `tile` is 2 or 4.
  WinogradConvolution(const ProductProblem& problem, int tile);

  // The batch of matrix products in the middle.
  const ProductProblem& products() const { return products_; }
  int64_t scratch_floats() const;
  // See `ProductTiling::cycles`.
  double TransformCycles(const DeviceInfo& device) const;

  void Launch(KernelBuilder& builder, const KernelRequest& request, const DeviceInfo& device,
              const ProductTiling& tiling) const;

 private:
  DeviceFloats PackWeights(KernelBuilder& builder, const Tensor& weights) const;

  ProductProblem problem_;
  int tile_;
  // Tiles of one image. The last of a row or column may be ragged.
  int64_t down_;
  int64_t across_;
  ProductProblem products_;
};

}  // namespace sennit::opencl
