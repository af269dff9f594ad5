#include "graph/onnx/node_proto.h"

#include "absl/container/flat_hash_map.h"

namespace sennit::onnx {
namespace {

constexpr std::string_view kTargetKey = "sennit.target";
constexpr std::string_view kOriginKeyPrefix = "sennit.origin.";

void AddMetadata(std::string_view key, std::string_view value, NodeProto& node) {
  StringStringEntryProto& entry = *node.add_metadata_props();
  entry.set_key(std::string(key));
  entry.set_value(std::string(value));
}

std::set<std::string> NamesReadBy(const NodeProto& node) {
  std::set<std::string> names = CapturedNames(node);
  names.insert(node.input().begin(), node.input().end());
  names.erase("");
  return names;
}

std::set<std::string> FreeNames(const GraphProto& graph) {
  std::set<std::string> names;
  for (const NodeProto& node : graph.node()) names.merge(NamesReadBy(node));
  for (const ValueInfoProto& output : graph.output()) names.insert(output.name());

  for (const ValueInfoProto& input : graph.input()) names.erase(input.name());
  for (const TensorProto& tensor : graph.initializer()) names.erase(tensor.name());
  for (const SparseTensorProto& tensor : graph.sparse_initializer()) {
    names.erase(tensor.values().name());
  }
  for (const NodeProto& node : graph.node()) {
    for (const std::string& output : node.output()) names.erase(output);
  }
  return names;
}

// For each node, the positions of the nodes whose outputs it reads.
std::vector<std::vector<int>> NodeDependencies(const GraphProto& graph) {
  absl::flat_hash_map<std::string_view, int> producers;
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& output : graph.node(i).output()) producers.emplace(output, i);
  }
  std::vector<std::vector<int>> dependencies(graph.node_size());
  for (int i = 0; i < graph.node_size(); ++i) {
    for (const std::string& name : NamesReadBy(graph.node(i))) {
      const auto producer = producers.find(name);
      if (producer != producers.end()) dependencies[i].push_back(producer->second);
    }
  }
  return dependencies;
}

}  // namespace

std::string OperatorName(const NodeProto& node) {
  return IsDefaultDomain(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
}

void SetOperatorName(std::string_view name, NodeProto& node) {
  if (const size_t dot = name.rfind('.'); dot != std::string_view::npos) {
    node.set_domain(std::string(name.substr(0, dot)));
    name.remove_prefix(dot + 1);
  }
  node.set_op_type(std::string(name));
}

void WriteAttribute(const std::string& name, const Attribute& value, AttributeProto& proto) {
  proto.set_name(name);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<float>(&value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(*number);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Ints>(&value)) {
    proto.set_type(AttributeProto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* numbers = std::get_if<Floats>(&value)) {
    proto.set_type(AttributeProto::FLOATS);
    proto.mutable_floats()->Add(numbers->begin(), numbers->end());
  } else if (const auto* texts = std::get_if<Strings>(&value)) {
    proto.set_type(AttributeProto::STRINGS);
    proto.mutable_strings()->Add(texts->begin(), texts->end());
  } else {
    proto.set_type(std::holds_alternative<Tensor>(value) ? AttributeProto::TENSOR
                                                         : AttributeProto::GRAPH);
  }
}

absl::StatusOr<Origin> ReadOrigin(const NodeProto& node) {
  Origin origin;
  for (const StringStringEntryProto& entry : node.metadata_props()) {
    if (entry.key().starts_with(kOriginKeyPrefix)) origin.names.push_back(entry.value());
    if (entry.key() != kTargetKey) continue;
    if (entry.value() != "cpu" && entry.value() != "opencl") {
      return Invalid("%s must be 'cpu' or 'opencl', got '%s'", kTargetKey, entry.value());
    }
    origin.target = entry.value() == "cpu" ? Target::kCpu : Target::kOpenCl;
  }
  if (origin.names.empty()) origin.names.push_back(node.name());
  return origin;
}

void WriteOrigin(const Origin& origin, NodeProto& node) {
  if (origin.target != Target::kAny) {
    AddMetadata(kTargetKey, origin.target == Target::kCpu ? "cpu" : "opencl", node);
  }
  if (origin.names == std::vector{node.name()}) return;
  for (size_t i = 0; i < origin.names.size(); ++i) {
    AddMetadata(absl::StrFormat("%s%d", kOriginKeyPrefix, i), origin.names[i], node);
  }
}

std::string DescribeProto(const NodeProto& node) {
  return absl::StrFormat("node '%s' (%s)", node.name(), OperatorName(node));
}

std::set<std::string> CapturedNames(const NodeProto& node) {
  std::set<std::string> names;
  for (const AttributeProto& attribute : node.attribute()) {
    if (attribute.has_g()) names.merge(FreeNames(attribute.g()));
  }
  return names;
}

// Depth first with an explicit stack, because a chain of nodes may be very long.
absl::StatusOr<std::vector<NodeProto*>> SortNodes(GraphProto& graph) {
  enum class Visit : uint8_t { kNotYet, kOpen, kDone };
  std::vector<std::vector<int>> pending = NodeDependencies(graph);
  std::vector<Visit> visits(graph.node_size(), Visit::kNotYet);
  std::vector<NodeProto*> order;
  std::vector<int> path;
  for (int root = 0; root < graph.node_size(); ++root) {
    if (visits[root] == Visit::kNotYet) path.push_back(root);
    while (!path.empty()) {
      const int node = path.back();
      visits[node] = Visit::kOpen;
      if (pending[node].empty()) {
        visits[node] = Visit::kDone;
        order.push_back(graph.mutable_node(node));
        path.pop_back();
        continue;
      }
      const int producer = pending[node].back();
      pending[node].pop_back();
      if (visits[producer] == Visit::kOpen) {
        return Invalid("%s is part of a cycle: it depends on its own output",
                       DescribeProto(graph.node(producer)));
      }
      if (visits[producer] == Visit::kNotYet) path.push_back(producer);
    }
  }
  return order;
}

}  // namespace sennit::onnx
