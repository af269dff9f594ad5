// Turns an ONNX node of any opset into nodes of the graph, which have the newest semantics.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/graph_writer.h"

namespace sennit::onnx {

inline constexpr int64_t kNewestOpset = 27;

// A node as the file states it.
struct SourceNode {
  std::string op_type;
  // The model's version of the default domain.
  int64_t opset = kNewestOpset;
  std::vector<ValueId> inputs;
  Attributes attributes;
  size_t output_count = 1;
};

// The operators that the importer replaces, so that they need no schemas of their own.
const std::set<std::string_view>& OperatorsReplacedOnImport();

// Returns the node's outputs. A fault in the node's old form is returned; a fault in the nodes
// that stand for it is left in the writer.
absl::StatusOr<std::vector<ValueId>> WriteUpgraded(GraphWriter& writer, SourceNode node);

}  // namespace sennit::onnx
