// Rewriting for sweeps that wrap nodes in conversions and let neighbouring ones cancel.
#pragma once

#include <vector>

#include "graph/passes/rewriter.h"

namespace sennit {

// Under `Rewrite`, a node would inherit the names on each conversion that it cancels, and so those
// of all the nodes before it. Here each new node stands for the node that it was added for.
inline absl::Status RewriteKeepingOrigins(Graph& graph, const RewriteRule& rule) {
  const size_t old_values = graph.values.size();
  std::vector<Origin> origins(old_values);
  const auto noting_origins = [&](Rewriter& rewriter, const Node& node) {
    rule(rewriter, node);
    origins.resize(graph.values.size(), node.origin);
  };
  SENNIT_RETURN_IF_ERROR(Rewrite(graph, noting_origins).status());
  for (Node& node : graph.nodes) {
    const size_t output = node.outputs[0];
    if (output >= old_values) node.origin = origins[output];
  }
  return absl::OkStatus();
}

}  // namespace sennit
