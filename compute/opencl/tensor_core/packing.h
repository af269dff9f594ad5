// Weights in the order in which the tensor cores' registers take them.
#pragma once

#include "compute/opencl/tensor_core/chunked_product.h"

namespace sennit::opencl::tensor_core {

// The result is chunks of [group, strip, slice, 2, lane]. A lane's two chunks are its `b` operands
// (see ptx.cl) for the strip's four blocks of 8 columns. Columns are dealt to the blocks so that a
// lane's sums are neighbours in the output, and it can store whole chunks.
SharedBuffer PackForTensorCores(KernelBuilder& builder, const ChunkedProduct& product,
                                const Tensor& weights);

}  // namespace sennit::opencl::tensor_core
