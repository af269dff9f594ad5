// The most that one model, and one run of it, may ask for. Each has a flag of `sennit serve`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sennit {

struct ModelLimits {
  // --max-model-size: the file with its external data.
  size_t model_bytes = size_t{64} << 30;
  // --max-graph-nodes: with those of subgraphs and inlined functions.
  int64_t graph_nodes = 250'000;
  // --max-graph-depth: subgraphs and function calls inside one another.
  int graph_depth = 64;
  // --max-loop-trips: over all the loops of one run.
  int64_t loop_trips = 1'000'000;
  // --max-request-memory: the tensors of one run.
  size_t request_bytes = size_t{16} << 30;
};

}  // namespace sennit
