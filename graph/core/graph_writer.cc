#include "graph/core/graph_writer.h"

#include <algorithm>

#include "graph/ops/registry.h"

namespace sennit {

Dim GraphWriter::Symbol(std::string_view name) {
  std::vector<std::string>& symbols = graph_.symbols;
  const auto index = static_cast<size_t>(std::ranges::find(symbols, name) - symbols.begin());
  if (index == symbols.size() && index < Dim::kMaxSymbols) symbols.emplace_back(name);
  return Dim::Symbol(index);
}

ValueId GraphWriter::Input(std::string name, DataType type, std::optional<Dims> dims) {
  const ValueId value = AddValues({{.type = type, .dims = std::move(dims)}})[0];
  Rename(value, name);
  graph_.inputs.push_back({std::move(name), value});
  return value;
}

ValueId GraphWriter::Constant(Tensor tensor, std::string name) {
  const ValueId value = AddValues({TensorInfo::Constant(std::move(tensor))})[0];
  Rename(value, std::move(name));
  return value;
}

void GraphWriter::Output(std::string name, ValueId value) {
  graph_.outputs.push_back({std::move(name), value});
}

ValueId GraphWriter::Add(std::string_view op_type, std::vector<ValueId> inputs,
                         Attributes attributes) {
  return AddMany(op_type, std::move(inputs), std::move(attributes), 1)[0];
}

std::vector<ValueId> GraphWriter::AddMany(std::string_view op_type, std::vector<ValueId> inputs,
                                          Attributes attributes, size_t output_count) {
  Node node{.schema = ops::FindSchema(op_type),
            .attributes = std::move(attributes),
            .inputs = std::move(inputs),
            .origin = origin_};
  if (node.schema == nullptr) {
    Fail(Unsupported("node '%s': operator %s is not supported", NodeName(node), op_type));
  } else {
    AttributeReader reader(node.attributes);
    node.op = node.schema->create(reader);
    if (const absl::Status parsed = reader.Finish(); !parsed.ok()) {
      Fail(WithContext(parsed, Describe(node)));
    }
  }
  return AddNode(std::move(node), output_count);
}

std::vector<ValueId> GraphWriter::AddNode(Node node, size_t output_count) {
  if (!status_.ok()) return AddValues(std::vector<TensorInfo>(output_count));
  while (!node.inputs.empty() && node.inputs.back() == kNoValue) node.inputs.pop_back();
  node.origin = origin_;
  auto outputs = InferOutputs(*node.schema, *node.op, graph_.InputInfos(node), output_count);
  if (!outputs.ok()) {
    Fail(WithContext(outputs.status(), Describe(node)));
    return AddValues(std::vector<TensorInfo>(output_count));
  }
  node.outputs = AddValues(*std::move(outputs));
  Node& added = graph_.nodes.emplace_back(std::move(node));
  OnNodeAdded(added);
  return added.outputs;
}

std::vector<ValueId> GraphWriter::AddValues(std::vector<TensorInfo> infos) {
  std::vector<ValueId> values;
  for (TensorInfo& info : infos) {
    values.push_back(static_cast<ValueId>(graph_.values.size()));
    graph_.values.push_back({.info = std::move(info)});
  }
  return values;
}

}  // namespace sennit
