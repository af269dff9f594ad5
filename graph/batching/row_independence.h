// The proof that requests can share a run of a model.
#pragma once

#include <string>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

// With no obstacle, take requests that have no empty input, whose batched inputs differ only along
// axis 0 and whose other inputs are equal. If a run on the batched inputs joined along that axis
// succeeds, each batched output is the requests' own outputs joined along axis 0, in parts
// proportional to their rows, and each other output is the same as every request's own.
struct RowIndependence {
  // The first thing that stands in the way, such as "node 'mean' (ReduceMean) may mix rows".
  std::string obstacle;
  // In the graph's order. Within a request, all batched inputs must have the same number of rows.
  std::vector<bool> batched_inputs;
  std::vector<bool> batched_outputs;
};

// Errs only towards an obstacle: an operator that has no rule is taken to mix rows.
RowIndependence ProveRowIndependence(const Graph& graph);

}  // namespace sennit
