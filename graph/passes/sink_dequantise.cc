#include <algorithm>
#include <array>

#include "graph/passes/quantised_patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// Whether every output element is a copy of an input element, chosen by position or by order.
bool OnlySelectsElements(const Node& node) {
  constexpr auto kMovers = std::to_array<std::string_view>(
      {"Concat", "DepthToSpace", "Gather", "Slice", "SpaceToDepth", "Split", "Transpose"});
  if (node.op_type() == "MaxPool") return node.outputs.size() == 1;
  return node.schema->kind == OperatorKind::kView ||
         std::ranges::count(kMovers, node.op_type()) > 0;
}

}  // namespace

void SinkDequantise(Rewriter& rewriter, const Node& node) {
  if (!OnlySelectsElements(node)) return;
  const auto first = Quantisation::Behind(rewriter, node.input(0));
  if (!first || !node.schema->types.contains(first->type)) return;
  Node moved = node;
  const size_t data_count = node.op_type() == "Concat" ? node.inputs.size() : 1;
  for (size_t i = 0; i < data_count; ++i) {
    const auto part = Quantisation::Behind(rewriter, node.inputs[i]);
    if (!part || !part->Matches(*first)) return;
    moved.inputs[i] = part->input();
  }
  std::vector<ValueId> outputs = rewriter.AddNode(std::move(moved), node.outputs.size());
  for (ValueId& output : outputs) {
    output = rewriter.Add("DequantizeLinear", {output, first->scale(), first->ZeroPoint(rewriter)});
  }
  rewriter.Replace(std::move(outputs));
}

}  // namespace sennit::passes
