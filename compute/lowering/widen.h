// Takes 16-bit float arithmetic out of a graph.
#pragma once

#include "graph/core/graph.h"

namespace sennit {

// Makes the nodes of `types` compute in FP32, with FP32 weights. Values are rounded to 16 bits only
// where the model casts them or they leave the graph.
absl::Status WidenHalfArithmetic(Graph& graph,
                                 TypeSet types = {DataType::kFloat16, DataType::kBfloat16});

}  // namespace sennit
