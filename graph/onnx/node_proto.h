// What a node message says: its operator, its attributes, its origin and its place in the graph.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/core/graph.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

inline bool IsDefaultDomain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

// The operator as `OperatorSchema::name` spells it.
std::string OperatorName(const NodeProto& node);
void SetOperatorName(std::string_view name, NodeProto& node);

// Of a tensor or a subgraph, it writes only the name and the type.
void WriteAttribute(const std::string& name, const Attribute& value, AttributeProto& proto);

// Origins travel as node metadata: "sennit.target" is "cpu" or "opencl", and "sennit.origin.0",
// "sennit.origin.1" and so on list the names unless the node's own is the only one.
absl::StatusOr<Origin> ReadOrigin(const NodeProto& node);
// The node already has its name.
void WriteOrigin(const Origin& origin, NodeProto& node);

// "node 'conv1' (Conv)".
std::string DescribeProto(const NodeProto& node);

// The names that a node's subgraphs read from the graphs around them.
std::set<std::string> CapturedNames(const NodeProto& node);

// The nodes in an order in which they can run: the file's, if it is one. Fails on a cycle.
absl::StatusOr<std::vector<NodeProto*>> SortNodes(GraphProto& graph);

}  // namespace sennit::onnx
