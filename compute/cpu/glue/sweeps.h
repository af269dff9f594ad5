// Rewrites that bring light operators onto fast kernels.
#pragma once

#include "compute/cpu/microkernels.h"
#include "graph/core/graph.h"

namespace sennit::cpu {

// Makes FP16 and BF16 nodes compute in FP32, with FP32 weights. Values are rounded to 16 bits only
// where the model casts them or they leave the graph.
absl::Status WidenHalfArithmetic(Graph& graph);

// Spells BatchNormalization and LRN out in element-wise nodes, which work in any layout.
absl::Status ExpandChannelNorms(Graph& graph);

// Joins each element-wise node with the one before it, if nothing else reads that.
absl::Status FuseElementwiseChains(Graph& graph, const Microkernels& isa);

}  // namespace sennit::cpu
