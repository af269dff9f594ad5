#include "graph/core/cost.h"

#include <algorithm>
#include <map>

namespace sennit {
namespace {

bool HasNumericShape(const TensorInfo* info) { return info == nullptr || info->shape(); }

}  // namespace

std::vector<TensorInfo> NominalInputs(const Graph& graph) {
  std::map<size_t, int64_t> symbol_extents;
  std::vector<TensorInfo> inputs;
  for (const Port& port : graph.inputs) {
    TensorInfo& input = inputs.emplace_back(graph.info(port.value));
    for (size_t axis = 0; input.dims && axis < input.dims->size(); ++axis) {
      Dim& dim = (*input.dims)[axis];
      if (dim.is_number()) continue;
      const int64_t extent = axis == 0 ? 1 : kNominalExtent;
      dim = dim.symbol() ? symbol_extents.try_emplace(*dim.symbol(), extent).first->second : extent;
    }
  }
  return inputs;
}

GraphCost NominalCost(const Graph& graph) {
  Graph nominal{.values = graph.values};
  const std::vector<TensorInfo> inputs = NominalInputs(graph);
  for (size_t i = 0; i < inputs.size(); ++i) nominal.values[graph.inputs[i].value].info = inputs[i];

  GraphCost cost;
  for (const Node& node : graph.nodes) {
    double& flops = cost.node_flops.emplace_back(0);
    const std::vector<const TensorInfo*> operands = nominal.InputInfos(node);
    auto outputs = InferOutputs(*node.schema, *node.op, operands, node.outputs.size());
    if (!outputs.ok()) continue;
    bool numeric = std::ranges::all_of(operands, HasNumericShape);
    for (size_t i = 0; i < outputs->size(); ++i) {
      nominal.values[node.outputs[i]].info = (*outputs)[i];
      numeric = numeric && HasNumericShape(&(*outputs)[i]);
    }
    if (numeric && node.schema->kind == OperatorKind::kCompute) {
      flops = node.op->Flops(ShapeContext(operands, *outputs));
    }
  }
  for (const Value& value : nominal.values) {
    const std::optional<Shape> shape = value.info.shape();
    const bool known = shape && CheckShape(*shape).ok();
    cost.value_bytes.push_back(known ? ElementCount(*shape) * ElementSize(value.info.type) : 0);
  }
  return cost;
}

}  // namespace sennit
