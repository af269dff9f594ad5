// How passes compute constants without depending on `compute`.
#pragma once

#include <span>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

class Evaluator {
 public:
  virtual ~Evaluator() = default;

  // Runs a node that has no subgraph. An omitted optional input is an empty `Tensor`.
  virtual absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node,
                                                       std::span<const Tensor> inputs) const = 0;
};

}  // namespace sennit
