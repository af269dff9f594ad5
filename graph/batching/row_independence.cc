#include "graph/batching/row_independence.h"

#include <algorithm>

#include "graph/batching/rules.h"

namespace sennit {
namespace batching {
namespace {

const Rules& AllRules() {
  static const Rules rules = [] {
    Rules all;
    AddElementwiseRules(all);
    AddLayerRules(all);
    AddMovementRules(all);
    AddSizeRules(all);
    return all;
  }();
  return rules;
}

// Empty if the node keeps rows apart.
std::string_view ObstacleAt(Step& step) {
  const Node& node = step.node();
  if (step.OthersAreShared({})) return {};
  const auto lacks_rank = [&](ValueId value) {
    return value != kNoValue && !step.graph().info(value).dims;
  };
  if (std::ranges::any_of(node.inputs, lacks_rank) ||
      std::ranges::any_of(node.outputs, lacks_rank)) {
    return "has an operand of unknown rank";
  }
  bool reads_size = false;
  for (size_t i = 0; i < node.inputs.size(); ++i) reads_size |= step.input(i).sizes != 0;
  const RuleTable& table = reads_size ? AllRules().on_sizes : AllRules().on_rows;
  const auto rule = table.find(node.op_type());
  if (rule != table.end() && rule->second(step)) return {};
  return reads_size ? "uses the batch size as a value" : "may mix rows";
}

// Unknown unless the input could be batched.
Dim LeadingSymbol(const TensorInfo& info) {
  if (!info.dims || info.dims->empty()) return {};
  return info.dims->front().symbol() ? info.dims->front() : Dim();
}

// `batch` holds the symbols that stand for the number of rows.
RowIndependence ProveFor(const Graph& graph, const Dims& batch) {
  const auto is_batch = [&](Dim dim) { return std::ranges::count(batch, dim) > 0; };
  RowIndependence proof;
  std::vector<Dependence> values(graph.values.size());
  for (const Port& input : graph.inputs) {
    const TensorInfo& info = graph.info(input.value);
    const bool batched = is_batch(LeadingSymbol(info));
    if (info.dims && std::ranges::count_if(*info.dims, is_batch) > (batched ? 1 : 0)) {
      return {absl::StrFormat("input '%s' has the batch size on another axis", input.name)};
    }
    proof.batched_inputs.push_back(batched);
    if (batched) values[input.value].axis = 0;
  }
  for (const Node& node : graph.nodes) {
    Step step(graph, node, batch, values);
    const std::string_view obstacle = ObstacleAt(step);
    if (!obstacle.empty()) return {absl::StrFormat("%s %s", Describe(node), obstacle)};
  }
  for (const Port& output : graph.outputs) {
    const Dependence& value = values[output.value];
    if (!value.shared() && value.axis != 0) {
      return {absl::StrFormat("output '%s' does not start with the batch axis", output.name)};
    }
    proof.batched_outputs.push_back(!value.shared());
  }
  return proof;
}

}  // namespace
}  // namespace batching

RowIndependence ProveRowIndependence(const Graph& graph) {
  Dims leading;
  for (const Port& input : graph.inputs) {
    const Dim symbol = batching::LeadingSymbol(graph.info(input.value));
    if (symbol.symbol() && std::ranges::count(leading, symbol) == 0) leading.push_back(symbol);
  }
  if (leading.empty()) return {"no input starts with an axis of any size"};
  // Exporters often give each input's batch axis a name of its own. But another name may also mean
  // another thing, such as the length of a table.
  RowIndependence proof = batching::ProveFor(graph, leading);
  if (proof.obstacle.empty() || leading.size() == 1) return proof;
  RowIndependence narrower = batching::ProveFor(graph, {leading.front()});
  return narrower.obstacle.empty() ? narrower : proof;
}

}  // namespace sennit
