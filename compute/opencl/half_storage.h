// Keeps an FP32 model's tensors in FP16, for `Precision::kF16`.
#pragma once

#include "graph/core/graph.h"

namespace sennit::opencl {

// Makes convolutions, matrix products and attention FP16 nodes, and with them what lies between
// two of them and stays in range. So the arithmetic before the first and after the last keeps FP32,
// as do masks, sizes, exponentials, long sums and nodes with a constant that FP16 cannot hold.
// The graph's inputs and outputs keep their types.
absl::Status NarrowToHalfStorage(Graph& graph);

}  // namespace sennit::opencl
