#pragma once

#include "graph/core/graph.h"

namespace sennit::cpu {

// A DecodeImage that is given a size has a shape that does not depend on data. Makes each such node
// one of kind `kCompute`, so that it is planned and has a kernel.
void PlanSizedDecoding(Graph& graph);

}  // namespace sennit::cpu
