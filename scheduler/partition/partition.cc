#include "scheduler/partition/partition.h"

namespace sennit {

Graph ExtractPartition(const Graph& graph, const Partition& partition) {
  Graph part;
  part.symbols = graph.symbols;
  std::vector<ValueId> copies(graph.values.size(), kNoValue);
  const auto copy = [&](ValueId value) {
    if (value == kNoValue) return kNoValue;
    if (copies[value] == kNoValue) {
      copies[value] = static_cast<ValueId>(part.values.size());
      part.values.push_back(graph.values[value]);
    }
    return copies[value];
  };

  for (const ValueId value : partition.inputs) {
    part.inputs.push_back({graph.values[value].name, copy(value)});
  }
  for (const int32_t position : partition.nodes) {
    Node& node = part.nodes.emplace_back(graph.nodes[position]);
    for (ValueId& value : node.inputs) value = copy(value);
    for (ValueId& value : node.outputs) value = copy(value);
  }
  for (const ValueId value : partition.outputs) {
    part.outputs.push_back({graph.values[value].name, copy(value)});
  }
  return part;
}

size_t WeightBytes(const Graph& graph, const Partition& partition) {
  size_t total = 0;
  for (const Value& value : ExtractPartition(graph, partition).values) {
    total += value.info.constant.bytes().size();
  }
  return total;
}

}  // namespace sennit
