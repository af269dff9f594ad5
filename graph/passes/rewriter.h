// The one way to change a graph: offer each node in turn to a rule that may replace it.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/core/graph_writer.h"

namespace sennit {

class Rewriter;

// A rule is anchored on the last node of its pattern. It looks back through `Producer`, writes a
// replacement with the `GraphWriter` calls, and ends with `Replace`. Nodes that it adds are not
// offered to it in the same sweep, but later nodes see them as producers.
using RewriteRule = std::function<void(Rewriter& rewriter, const Node& node)>;

// One sweep over the nodes in order; subgraphs are not entered. Shapes are inferred afresh, and
// nodes and constants that no output needs are dropped. Returns whether a node was replaced.
// After an error the graph is unusable.
absl::StatusOr<bool> Rewrite(Graph& graph, const RewriteRule& rule);

class Rewriter final : public GraphWriter {
 public:
  // Null for a graph input, a constant or `kNoValue`.
  const Node* Producer(ValueId value) const;
  // The producer, if it is an `op_type`.
  const Node* Producer(ValueId value, std::string_view op_type) const;
  // The producer, if a fusion may swallow it: this is the only read of any of its outputs, none is
  // a graph output, and its target is that of the node on offer.
  const Node* FusableProducer(ValueId value) const;
  const Node* FusableProducer(ValueId value, std::string_view op_type) const;
  // Reads by nodes, plus appearances among the graph's outputs.
  int UseCount(ValueId value) const;
  // No tensor unless `value` is a constant. Accepts `kNoValue`.
  const Tensor& constant(ValueId value) const;

  // Whoever read the outputs of the node on offer reads `values` instead; `kNoValue` may stand for
  // an output that nothing reads. When the rule returns, that node and all that only it needed are
  // dropped, and the nodes that the rule added take over their names.
  void Replace(std::vector<ValueId> values);
  void Replace(ValueId value) { Replace(std::vector{value}); }

 private:
  friend absl::StatusOr<bool> Rewrite(Graph& graph, const RewriteRule& rule);

  struct Links {
    Node* producer = nullptr;
    int uses = 0;
    ValueId replacement = kNoValue;
  };

  explicit Rewriter(Graph& graph) : GraphWriter(graph) {}

  absl::StatusOr<bool> Sweep(const RewriteRule& rule);
  absl::Status Refresh(Node& node);
  void ApplyReplacement(Node& node, size_t first_added);
  // Drops `node`, and the producers that this leaves unread. Returns their names, earliest first.
  std::vector<std::string> Drop(Node& node);
  bool IsUnread(const Node& node) const;
  ValueId Current(ValueId value);
  Links& links(ValueId value);
  void OnNodeAdded(Node& node) override;

  std::vector<Links> links_;
  const Node* offered_ = nullptr;
  std::vector<ValueId> replacement_;
};

}  // namespace sennit
