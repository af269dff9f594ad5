// Spells BatchNormalization out in element-wise nodes, which work in any layout.
#pragma once

#include "graph/core/graph.h"

namespace sennit {

// Whether `node` is a BatchNormalization of the kind that is spelled out, which is done in FP32.
bool IsPlainBatchNorm(const Graph& graph, const Node& node);

absl::Status ExpandBatchNorms(Graph& graph);

}  // namespace sennit
