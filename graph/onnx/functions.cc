#include "graph/onnx/functions.h"

#include <algorithm>
#include <map>

#include "absl/strings/numbers.h"
#include "graph/onnx/limits.h"
#include "graph/onnx/node_proto.h"
#include "graph/onnx/upgrade.h"

namespace sennit::onnx {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<NodeProto>;

constexpr const char* kOpsetKey = "sennit.opset";

// What inlining has added so far. Functions that each call the next twice grow exponentially.
struct Expansion {
  absl::Status Add(size_t more_nodes, size_t more_bytes) {
    nodes += more_nodes;
    bytes += more_bytes;
    SENNIT_RETURN_IF_ERROR(CheckNodeCount(nodes, limits));
    return CheckModelBytes(bytes, limits);
  }

  const ModelLimits& limits;
  size_t calls = 0;
  size_t nodes = 0;
  size_t bytes = 0;
};

// One call: a copy of the function's nodes with names of their own, joined to the caller's tensors
// by Identity nodes.
class Instantiation {
 public:
  Instantiation(const FunctionProto& function, const NodeProto& call, Expansion& expansion)
      : function_(function),
        call_(call),
        expansion_(expansion),
        suffix_(absl::StrFormat("#%d", ++expansion.calls)) {}

  absl::StatusOr<NodeProtos> Write() && {
    if (call_.input_size() > function_.input_size() ||
        call_.output_size() > function_.output_size()) {
      return Invalid("%s: expected at most %d inputs and %d outputs, got %d and %d",
                     DescribeProto(call_), function_.input_size(), function_.output_size(),
                     call_.input_size(), call_.output_size());
    }
    SENNIT_RETURN_IF_ERROR(ReadOpset());
    SENNIT_RETURN_IF_ERROR(expansion_.Add(1, function_.ByteSizeLong()));
    for (int i = 0; i < function_.input_size(); ++i) {
      if (i >= call_.input_size() || call_.input(i).empty()) omitted_.insert(function_.input(i));
    }
    NodeProtos nodes;
    for (int i = 0; i < call_.input_size(); ++i) {
      Join(call_.input(i), Local(function_.input(i)), nodes);
    }
    for (const NodeProto& node : function_.node()) {
      SENNIT_RETURN_IF_ERROR(Localise(*nodes.Add() = node));
    }
    for (int i = 0; i < call_.output_size(); ++i) {
      Join(Local(function_.output(i)), call_.output(i), nodes);
    }
    return nodes;
  }

 private:
  absl::Status ReadOpset() {
    for (const OperatorSetIdProto& opset : function_.opset_import()) {
      if (!IsDefaultDomain(opset.domain())) continue;
      if (opset.version() < 1 || opset.version() > kNewestOpset) {
        return Unsupported("function '%s' uses opset %d, but Sennit knows opsets 1 to %d",
                           function_.name(), opset.version(), kNewestOpset);
      }
      opset_ = std::to_string(opset.version());
    }
    return absl::OkStatus();
  }

  std::string Local(const std::string& name) const {
    return name.empty() || omitted_.contains(name) ? "" : name + suffix_;
  }

  void Join(const std::string& from, const std::string& to, NodeProtos& nodes) const {
    if (to.empty()) return;
    NodeProto& node = *nodes.Add();
    node.set_name(call_.name());
    node.set_op_type("Identity");
    node.add_input(from);
    node.add_output(to);
  }

  absl::Status Localise(NodeProto& node) {
    node.set_name(call_.name() + "/" + (node.name().empty() ? node.op_type() : node.name()));
    SENNIT_RETURN_IF_ERROR(expansion_.Add(1, node.name().size()));
    for (std::string& name : *node.mutable_input()) name = Local(name);
    for (std::string& name : *node.mutable_output()) name = Local(name);
    if (!opset_.empty()) {
      StringStringEntryProto& entry = *node.add_metadata_props();
      entry.set_key(kOpsetKey);
      entry.set_value(opset_);
    }
    google::protobuf::RepeatedPtrField<AttributeProto> stated;
    stated.Swap(node.mutable_attribute());
    for (AttributeProto& attribute : stated) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g()) SENNIT_RETURN_IF_ERROR(Localise(*attribute.mutable_g()));
        *node.add_attribute() = std::move(attribute);
      } else if (const AttributeProto* value = Argument(attribute.ref_attr_name())) {
        SENNIT_RETURN_IF_ERROR(expansion_.Add(0, value->ByteSizeLong()));
        (*node.add_attribute() = *value).set_name(attribute.name());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Localise(GraphProto& graph) {
    const auto rename = [&](auto& named) { named.set_name(Local(named.name())); };
    for (ValueInfoProto& input : *graph.mutable_input()) rename(input);
    for (ValueInfoProto& output : *graph.mutable_output()) rename(output);
    for (TensorProto& tensor : *graph.mutable_initializer()) rename(tensor);
    for (SparseTensorProto& tensor : *graph.mutable_sparse_initializer()) {
      rename(*tensor.mutable_values());
    }
    for (NodeProto& node : *graph.mutable_node()) SENNIT_RETURN_IF_ERROR(Localise(node));
    return absl::OkStatus();
  }

  // The call's attribute, else the function's default, else null.
  const AttributeProto* Argument(const std::string& name) const {
    for (const auto* attributes : {&call_.attribute(), &function_.attribute_proto()}) {
      for (const AttributeProto& attribute : *attributes) {
        if (attribute.name() == name) return &attribute;
      }
    }
    return nullptr;
  }

  const FunctionProto& function_;
  const NodeProto& call_;
  Expansion& expansion_;
  const std::string suffix_;
  std::string opset_;
  std::set<std::string> omitted_;
};

class FunctionInliner {
 public:
  explicit FunctionInliner(const ModelLimits& limits) : expansion_{limits} {}

  absl::Status Declare(const FunctionProto& function) {
    const Key key = MakeKey(function.domain(), function.name(), function.overload());
    if (functions_.emplace(key, &function).second) return absl::OkStatus();
    return Invalid("function '%s' is defined twice", function.name());
  }

  absl::Status Inline(GraphProto& graph, size_t depth) {
    NodeProtos stated;
    stated.Swap(graph.mutable_node());
    return Append(stated, graph, depth);
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  static Key MakeKey(const std::string& domain, const std::string& name,
                     const std::string& overload) {
    return {IsDefaultDomain(domain) ? "" : domain, name, overload};
  }

  absl::Status Append(NodeProtos& nodes, GraphProto& graph, size_t depth) {
    SENNIT_RETURN_IF_ERROR(CheckDepth(depth, expansion_.limits));
    for (NodeProto& node : nodes) {
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) SENNIT_RETURN_IF_ERROR(Inline(*attribute.mutable_g(), depth + 1));
      }
      const auto found = functions_.find(MakeKey(node.domain(), node.op_type(), node.overload()));
      if (found == functions_.end()) {
        *graph.add_node() = std::move(node);
        continue;
      }
      const FunctionProto& function = *found->second;
      if (!active_.insert(&function).second) {
        return Invalid("function '%s' calls itself", function.name());
      }
      SENNIT_ASSIGN_OR_RETURN(NodeProtos body, Instantiation(function, node, expansion_).Write());
      SENNIT_RETURN_IF_ERROR(Append(body, graph, depth + 1));
      active_.erase(&function);
    }
    return absl::OkStatus();
  }

  std::map<Key, const FunctionProto*> functions_;
  std::set<const FunctionProto*> active_;
  Expansion expansion_;
};

}  // namespace

absl::Status InlineFunctions(ModelProto& model, const ModelLimits& limits) {
  if (model.functions().empty()) return absl::OkStatus();
  FunctionInliner inliner(limits);
  for (const FunctionProto& function : model.functions()) {
    SENNIT_RETURN_IF_ERROR(inliner.Declare(function));
  }
  return inliner.Inline(*model.mutable_graph(), 0);
}

int64_t NodeOpset(const NodeProto& node, int64_t model_opset) {
  for (const StringStringEntryProto& entry : node.metadata_props()) {
    int64_t opset = 0;
    if (entry.key() == kOpsetKey && absl::SimpleAtoi(entry.value(), &opset)) {
      return std::clamp<int64_t>(opset, 1, kNewestOpset);
    }
  }
  return model_opset;
}

}  // namespace sennit::onnx
