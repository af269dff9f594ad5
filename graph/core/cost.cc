#include "graph/core/cost.h"

#include <algorithm>
#include <deque>
#include <map>

namespace sennit {
namespace {

bool HasNumericShape(const TensorInfo* info) { return info == nullptr || info->shape(); }

// The graph's values, with shapes that follow from the nominal inputs. Appends to `node_flops`.
std::deque<Value> InferNominal(const Graph& graph, int64_t rows, std::vector<double>& node_flops) {
  Graph nominal{.values = graph.values};
  const std::vector<TensorInfo> inputs = NominalInputs(graph, rows);
  for (size_t i = 0; i < inputs.size(); ++i) nominal.values[graph.inputs[i].value].info = inputs[i];

  for (const Node& node : graph.nodes) {
    double& flops = node_flops.emplace_back(0);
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
  return std::move(nominal.values);
}

}  // namespace

std::vector<TensorInfo> NominalInputs(const Graph& graph, int64_t rows) {
  std::map<size_t, int64_t> symbol_extents;
  std::vector<TensorInfo> inputs;
  for (const Port& port : graph.inputs) {
    TensorInfo& input = inputs.emplace_back(graph.info(port.value));
    for (size_t axis = 0; input.dims && axis < input.dims->size(); ++axis) {
      Dim& dim = (*input.dims)[axis];
      if (dim.is_number()) continue;
      const int64_t extent = axis == 0 ? rows : kNominalExtent;
      dim = dim.symbol() ? symbol_extents.try_emplace(*dim.symbol(), extent).first->second : extent;
    }
  }
  return inputs;
}

std::vector<TensorInfo> NominalInfos(const Graph& graph, std::span<const ValueId> values,
                                     int64_t rows) {
  std::vector<double> node_flops;
  const std::deque<Value> nominal = InferNominal(graph, rows, node_flops);
  std::vector<TensorInfo> infos;
  for (const ValueId value : values) infos.push_back(nominal[value].info);
  return infos;
}

GraphCost NominalCost(const Graph& graph) {
  GraphCost cost;
  for (const Value& value : InferNominal(graph, 1, cost.node_flops)) {
    const std::optional<Shape> shape = value.info.shape();
    const bool known = shape && CheckShape(*shape).ok();
    cost.value_bytes.push_back(known ? ElementCount(*shape) * ElementSize(value.info.type) : 0);
  }
  return cost;
}

}  // namespace sennit
