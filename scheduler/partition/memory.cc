#include "scheduler/partition/memory.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"

namespace sennit {
namespace {

// A constant, and whether it is packed.
using WeightUses = std::set<std::pair<const Value*, bool>>;

void CollectWeightUses(const Graph& graph, const Node& node, WeightUses& uses) {
  // An operator that takes booleans only moves elements, so it reads a table where it lies.
  const bool packs = !node.schema->types.contains(DataType::kBool);
  for (const ValueId value : node.inputs) {
    if (value != kNoValue && graph.info(value).constant) uses.emplace(&graph.values[value], packs);
  }
  for (const auto& [name, attribute] : node.attributes) {
    const auto* subgraph = std::get_if<Subgraph>(&attribute);
    if (subgraph == nullptr) continue;
    for (const Node& inner : (*subgraph)->nodes) CollectWeightUses(**subgraph, inner, uses);
  }
}

MemoryNeed NeedOfWeight(const Tensor& weight, bool packed) {
  const size_t size = weight.bytes().size();
  if (!packed) return {.plain_bytes = size};
  if (weight.type() == DataType::kFloat16 || weight.type() == DataType::kBfloat16) {
    // It is widened to FP32, and packed from that copy.
    return {.plain_bytes = 3 * size, .packed_bytes = 2 * size};
  }
  return {.packed_bytes = size, .working_bytes = size};
}

size_t OperandBytes(const Graph& graph, const GraphCost& cost, const Node& node) {
  size_t total = 0;
  for (const std::vector<ValueId>* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      if (value != kNoValue && !graph.info(value).constant) total += cost.value_bytes[value];
    }
  }
  return total;
}

}  // namespace

MemoryNeed operator+(const MemoryNeed& a, const MemoryNeed& b) {
  return {.plain_bytes = a.plain_bytes + b.plain_bytes,
          .packed_bytes = a.packed_bytes + b.packed_bytes,
          .working_bytes = std::max(a.working_bytes, b.working_bytes)};
}

MemoryNeed EstimateMemory(const Graph& graph, const GraphCost& cost,
                          std::span<const int32_t> nodes) {
  MemoryNeed need;
  WeightUses counted;
  for (const int32_t position : nodes) {
    const Node& node = graph.nodes[position];
    WeightUses uses;
    CollectWeightUses(graph, node, uses);
    MemoryNeed own;
    for (const auto& use : uses) {
      if (counted.insert(use).second)
        own = own + NeedOfWeight(use.first->info.constant, use.second);
    }
    // As much again is allowed for scratch and for tensors that outlive the node.
    own.working_bytes += 2 * OperandBytes(graph, cost, node);
    need = need + own;
  }
  return need;
}

std::string FormatBytes(size_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return absl::StrFormat("%d B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return absl::StrFormat("%.1f %s", amount, kUnits[unit]);
}

}  // namespace sennit
