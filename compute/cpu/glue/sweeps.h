// Rewrites that bring light operators onto fast kernels.
#pragma once

#include "compute/cpu/microkernels.h"
#include "graph/core/graph.h"

namespace sennit::cpu {

// Spells BatchNormalization and LRN out in element-wise nodes, which work in any layout.
absl::Status ExpandChannelNorms(Graph& graph);

// Joins each element-wise node with the one before it, if nothing else reads that.
absl::Status FuseElementwiseChains(Graph& graph, const Microkernels& isa);

}  // namespace sennit::cpu
