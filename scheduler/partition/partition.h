// A part of a graph that one worker runs.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/core/execution_options.h"
#include "graph/core/graph.h"
#include "graph/core/model_limits.h"

namespace sennit {

struct Partition {
  // Positions in `Graph::nodes`, ascending.
  std::vector<int32_t> nodes;
  // Inputs of the graph and outputs of earlier partitions. Never constants.
  std::vector<ValueId> inputs;
  // What later partitions read, and outputs of the graph.
  std::vector<ValueId> outputs;
  ExecutionOptions execution;
  ModelLimits limits;
};

// The partition as a graph of its own, which holds only the constants that it reads.
Graph ExtractPartition(const Graph& graph, const Partition& partition);

// The size of the constants that the partition reads.
size_t WeightBytes(const Graph& graph, const Partition& partition);

}  // namespace sennit
