#include "graph/passes/rewriter.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/passes/local_symbols.h"

namespace sennit {
namespace {

// A dropped node stays in place, with no schema, until the sweep ends: others point at its
// neighbours.
bool IsDropped(const Node& node) { return node.schema == nullptr; }

}  // namespace

absl::StatusOr<bool> Rewrite(Graph& graph, const RewriteRule& rule) {
  return Rewriter(graph).Sweep(rule);
}

const Node* Rewriter::Producer(ValueId value) const {
  return value != kNoValue && std::cmp_less(value, links_.size()) ? links_[value].producer
                                                                  : nullptr;
}

const Node* Rewriter::Producer(ValueId value, std::string_view op_type) const {
  const Node* producer = Producer(value);
  return producer != nullptr && producer->op_type() == op_type ? producer : nullptr;
}

const Node* Rewriter::FusableProducer(ValueId value) const {
  const Node* producer = Producer(value);
  if (producer == nullptr || producer->origin.target != offered_->origin.target) return nullptr;
  int uses = 0;
  for (const ValueId output : producer->outputs) uses += UseCount(output);
  return uses == 1 ? producer : nullptr;
}

const Node* Rewriter::FusableProducer(ValueId value, std::string_view op_type) const {
  return Producer(value, op_type) != nullptr ? FusableProducer(value) : nullptr;
}

int Rewriter::UseCount(ValueId value) const {
  return std::cmp_less(value, links_.size()) ? links_[value].uses : 0;
}

const Tensor& Rewriter::constant(ValueId value) const {
  static const Tensor kNone;
  return value == kNoValue ? kNone : info(value).constant;
}

void Rewriter::Replace(std::vector<ValueId> values) { replacement_ = std::move(values); }

absl::StatusOr<bool> Rewriter::Sweep(const RewriteRule& rule) {
  std::deque<Node> pending = std::exchange(graph_.nodes, {});
  for (const Port& output : graph_.outputs) ++links(output.value).uses;
  for (Node& node : std::views::reverse(pending)) {
    if (IsUnread(node)) {
      node = {};
      continue;
    }
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) ++links(input).uses;
    }
  }

  LocalSymbols symbols(graph_);
  bool changed = false;
  for (Node& node : pending) {
    if (IsDropped(node)) continue;
    SENNIT_RETURN_IF_ERROR(Refresh(node));
    symbols.Name(node);
    const size_t first_added = graph_.nodes.size();
    offered_ = &node;
    set_origin(node.origin);
    rule(*this, node);
    SENNIT_RETURN_IF_ERROR(status());
    if (replacement_.empty()) {
      Node& kept = graph_.nodes.emplace_back(std::move(node));
      for (const ValueId output : kept.outputs) links(output).producer = &kept;
    } else {
      ApplyReplacement(node, first_added);
      changed = true;
    }
  }

  for (Port& output : graph_.outputs) output.value = Current(output.value);
  for (Node& node : std::views::reverse(graph_.nodes)) {
    if (!IsDropped(node) && IsUnread(node)) Drop(node);
  }
  std::erase_if(graph_.nodes, IsDropped);
  for (ValueId value = 0; std::cmp_less(value, graph_.values.size()); ++value) {
    if (UseCount(value) == 0 && constant(value)) graph_.values[value].info = {};
  }
  symbols.Forget();
  return changed;
}

absl::Status Rewriter::Refresh(Node& node) {
  for (ValueId& input : node.inputs) input = Current(input);
  auto outputs = InferOutputs(*node.schema, *node.op, graph_.InputInfos(node), node.outputs.size());
  if (!outputs.ok()) return WithContext(outputs.status(), Describe(node));
  for (size_t i = 0; i < outputs->size(); ++i) {
    graph_.values[node.outputs[i]].info = std::move((*outputs)[i]);
  }
  return absl::OkStatus();
}

void Rewriter::ApplyReplacement(Node& node, size_t first_added) {
  const std::vector<ValueId> values = std::exchange(replacement_, {});
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == kNoValue) continue;
    const ValueId old = node.outputs[i];
    const int uses = std::exchange(links(old).uses, 0);
    links(old).replacement = values[i];
    links(values[i]).uses += uses;
    if (graph_.values[values[i]].name.empty()) Rename(values[i], graph_.values[old].name);
  }
  const std::vector<std::string> names = Drop(node);
  for (size_t i = first_added; i < graph_.nodes.size(); ++i) graph_.nodes[i].origin.names = names;
}

std::vector<std::string> Rewriter::Drop(Node& node) {
  std::vector<std::string> names;
  std::deque<Node> dropped;
  const auto drop = [&](Node& unread) {
    for (const ValueId output : unread.outputs) links(output).producer = nullptr;
    dropped.push_back(std::exchange(unread, {}));
  };
  for (drop(node); !dropped.empty(); dropped.pop_front()) {
    const Node& last = dropped.front();
    std::vector<std::string> earlier = last.origin.names;
    std::erase_if(earlier,
                  [&](const std::string& name) { return std::ranges::count(names, name); });
    names.insert(names.begin(), earlier.begin(), earlier.end());
    for (const ValueId input : last.inputs) {
      if (input == kNoValue || --links(input).uses > 0) continue;
      // Freed at once, so that a pass that rewrites every weight never holds two sets of them.
      if (constant(input)) graph_.values[input].info = {};
      Node* producer = links(input).producer;
      if (producer != nullptr && IsUnread(*producer)) drop(*producer);
    }
  }
  return names;
}

bool Rewriter::IsUnread(const Node& node) const {
  return std::ranges::all_of(node.outputs, [&](ValueId output) { return UseCount(output) == 0; });
}

ValueId Rewriter::Current(ValueId value) {
  if (value == kNoValue || links(value).replacement == kNoValue) return value;
  return links(value).replacement;
}

Rewriter::Links& Rewriter::links(ValueId value) {
  links_.resize(graph_.values.size());
  return links_[value];
}

void Rewriter::OnNodeAdded(Node& node) {
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) ++links(input).uses;
  }
  for (const ValueId output : node.outputs) links(output).producer = &node;
}

}  // namespace sennit
