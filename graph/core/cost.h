// Estimates of work and traffic at a nominal input shape, for the partitioner and for reports.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

// The nominal size of a free input axis other than the first, whose nominal size is 1.
inline constexpr int64_t kNominalExtent = 128;

struct GraphCost {
  // By position in `Graph::nodes`. 0 where shapes depend on data or the nominal shape does not fit.
  std::vector<double> node_flops;
  // By `ValueId`, and 0 in the same cases.
  std::vector<size_t> value_bytes;
};

// The graph's inputs with every free axis at its nominal size, but `rows` for a free first axis.
std::vector<TensorInfo> NominalInputs(const Graph& graph, int64_t rows = 1);

// What any of the graph's values are, given those inputs.
std::vector<TensorInfo> NominalInfos(const Graph& graph, std::span<const ValueId> values,
                                     int64_t rows = 1);

GraphCost NominalCost(const Graph& graph);

}  // namespace sennit
