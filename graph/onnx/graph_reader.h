// Turns a graph message into a `Graph`.
#pragma once

#include "graph/core/graph.h"
#include "graph/onnx/external_data.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

// Takes the weights out of `proto`. Only the types of inputs are read: those of other values are
// often stale, and shape inference knows better.
//
// Subgraphs come out closed. The values that a node's subgraphs capture are appended to its inputs
// and to those of each subgraph, and its attribute "captures" counts them; a captured constant
// becomes a constant of the subgraph instead. A subgraph has the symbols of the graph around it.
absl::StatusOr<Graph> ReadGraph(GraphProto& proto, int64_t opset, ExternalData& external_data);

}  // namespace sennit::onnx
