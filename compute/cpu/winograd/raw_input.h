// Finds the images that still hold a model's input values, no-data markers included.
#pragma once

#include "graph/core/graph.h"

namespace sennit::cpu {

// Whether elements of a graph input reach `value` without passing through a layer of weights.
bool CarriesRawInput(const Graph& graph, ValueId value);

}  // namespace sennit::cpu
