#include "graph/ops/control_flow.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void InlineConstantIf(Rewriter& rewriter, const Node& node) {
  const auto* choice = node.as<ops::If>();
  if (choice == nullptr) return;
  const Tensor& condition = rewriter.constant(node.inputs[0]);
  if (!condition || condition.element_count() != 1) return;
  const Graph* branch = choice->Taken(condition).graph.get();
  // What is wrong with such a node is reported when it runs.
  if (branch == nullptr || branch->inputs.size() + 1 != node.inputs.size() ||
      branch->outputs.size() != node.outputs.size()) {
    return;
  }

  std::vector<ValueId> outer(branch->values.size(), kNoValue);
  for (size_t i = 0; i < branch->inputs.size(); ++i) {
    if (node.inputs[i + 1] == kNoValue) return;
    outer[branch->inputs[i].value] = node.inputs[i + 1];
  }
  const auto translate = [&](ValueId value) {
    if (value == kNoValue) return value;
    if (outer[value] == kNoValue) {
      outer[value] = rewriter.Constant(branch->info(value).constant, branch->values[value].name);
    }
    return outer[value];
  };
  for (const Node& inner : branch->nodes) {
    Node copy = inner;
    for (ValueId& input : copy.inputs) input = translate(input);
    const std::vector<ValueId> outputs = rewriter.AddNode(std::move(copy), inner.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) outer[inner.outputs[i]] = outputs[i];
  }
  std::vector<ValueId> results;
  for (const Port& output : branch->outputs) results.push_back(translate(output.value));
  rewriter.Replace(std::move(results));
}

}  // namespace sennit::passes
