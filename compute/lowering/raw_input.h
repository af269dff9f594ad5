// Finds the images that still hold a model's input values, no-data markers included.
#pragma once

#include <cstddef>

#include "graph/core/graph.h"

namespace sennit {

// How many of a node's first inputs cannot come out of it unweighted. It may be more than it has.
// This knows the operators that all backends share.
size_t WeightedInputs(const Node& node);

// Whether elements of a graph input reach `value` without passing through a layer of weights.
bool CarriesRawInput(const Graph& graph, ValueId value,
                     size_t (*weighted_inputs)(const Node& node) = WeightedInputs);

}  // namespace sennit
