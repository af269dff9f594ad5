#include "scheduler/partition/node_roles.h"

#include <algorithm>
#include <set>

namespace sennit {
namespace {

// What a value is computed from. A node's is the greatest of its inputs'.
enum class Derivation : uint8_t { kConstants, kShapes, kData };

bool IsShapeSized(const TensorInfo& info) {
  const std::optional<Shape> shape = info.shape();
  return shape && ElementCount(*shape) <= kMaxCarriedValues;
}

}  // namespace

NodeRoles::NodeRoles(const Graph& graph, std::span<const BackendSupport> backends)
    : graph_(graph),
      producers_(graph.values.size(), kNoNode),
      roles_(graph.nodes.size(), Role::kDead) {
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const ValueId value : graph.nodes[node].outputs) {
      if (!graph.info(value).constant) producers_[value] = static_cast<int32_t>(node);
    }
  }
  MarkLive();
  MarkCopied(backends);
}

void NodeRoles::MarkLive() {
  const auto need = [&](ValueId value) {
    if (producer(value) != kNoNode) roles_[producer(value)] = Role::kPlaced;
  };
  for (const Port& output : graph_.outputs) need(output.value);
  for (size_t node = roles_.size(); node-- > 0;) {
    if (roles_[node] == Role::kDead) continue;
    for (const ValueId value : graph_.nodes[node].inputs) need(value);
  }
}

void NodeRoles::MarkCopied(std::span<const BackendSupport> backends) {
  std::vector<Derivation> derivations(graph_.values.size(), Derivation::kConstants);
  for (const Port& input : graph_.inputs) derivations[input.value] = Derivation::kData;

  for (size_t position = 0; position < roles_.size(); ++position) {
    if (roles_[position] == Role::kDead) continue;
    const Node& node = graph_.nodes[position];
    Derivation derivation = Derivation::kConstants;
    for (const ValueId value : node.inputs) {
      if (value != kNoValue) derivation = std::max(derivation, derivations[value]);
    }
    const bool portable = std::all_of(backends.begin(), backends.end(), [&](const auto& backend) {
      return backend.supports(position);
    });
    const bool small = std::all_of(node.outputs.begin(), node.outputs.end(),
                                   [&](ValueId value) { return IsShapeSized(graph_.info(value)); });
    if (portable && node.schema->kind != OperatorKind::kDataDependent &&
        (derivation == Derivation::kConstants || (derivation == Derivation::kShapes && small))) {
      roles_[position] = Role::kCopied;
    } else {
      // A shape query is placed, so that its answer crosses a cut and its operand need not.
      derivation =
          node.schema->kind == OperatorKind::kShapeQuery ? Derivation::kShapes : Derivation::kData;
    }
    for (const ValueId value : node.outputs) {
      if (producer(value) != kNoNode) derivations[value] = derivation;
    }
  }
}

NodeRoles::Needs NodeRoles::Trace(std::vector<ValueId> values) const {
  std::set<int32_t> copied;
  std::set<ValueId> sources;
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (value == kNoValue || graph_.info(value).constant) continue;
    const int32_t node = producer(value);
    if (node == kNoNode || role(node) != Role::kCopied) {
      sources.insert(value);
    } else if (copied.insert(node).second) {
      const std::vector<ValueId>& inputs = graph_.nodes[node].inputs;
      values.insert(values.end(), inputs.begin(), inputs.end());
    }
  }
  return {.copied_nodes = {copied.begin(), copied.end()},
          .values = {sources.begin(), sources.end()}};
}

}  // namespace sennit
