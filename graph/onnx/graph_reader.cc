#include "graph/onnx/graph_reader.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/core/graph_writer.h"
#include "graph/onnx/functions.h"
#include "graph/onnx/node_proto.h"
#include "graph/onnx/tensor_proto.h"
#include "graph/onnx/upgrade.h"
#include "graph/ops/control_flow.h"
#include "graph/ops/registry.h"
#include "graph/passes/rewriter.h"

namespace sennit::onnx {
namespace {

// What a subgraph gets from its node.
struct Enclosure {
  bool is_loop = false;
  // What the node's inputs say of the subgraph's declared inputs, which come first.
  std::vector<TensorInfo> arguments;
  // How many of those are captures, because the subgraph was closed before it was saved.
  size_t declared_captures = 0;
  std::vector<Value> captures;
  std::vector<std::string> symbols;
};

absl::Status CheckIsTensor(const TypeProto& type) {
  const auto refuse = [](std::string_view kind) {
    return Unsupported("%s types are not supported, only dense tensors", kind);
  };
  if (type.has_sequence_type()) return refuse("sequence");
  if (type.has_map_type()) return refuse("map");
  if (type.has_optional_type()) return refuse("optional");
  if (type.has_sparse_tensor_type()) return refuse("sparse");
  return absl::OkStatus();
}

// Exporters write these for a free dimension. They do not claim that two such are equal.
bool IsPlaceholderName(std::string_view name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

// A Loop's body gets the iteration number, the condition, and values whose shapes may change.
void AdjustForLoop(std::vector<TensorInfo>& arguments, size_t count) {
  if (count < 2) return;
  arguments[0] = {.type = DataType::kInt64, .dims = Dims{}};
  arguments[1] = {.type = DataType::kBool, .dims = Dims{}};
  for (size_t i = 2; i < count; ++i) arguments[i].dims.reset();
}

// A copy of a Loop's body, read for states of any shape, that knows the dimensions that the states
// provably keep. It assumes the initial ones, and gives up those that an iteration may change.
Graph WithInvariantDims(const Graph& body, std::vector<std::optional<Dims>> states) {
  constexpr size_t kFirst = ops::Loop::kFirstState;
  if (body.inputs.size() < kFirst + states.size() || body.outputs.size() <= states.size()) {
    return body;
  }
  const auto knowledge = [](const std::optional<Dims>& dims) {
    return dims ? 1 + std::ranges::count_if(*dims, [](Dim dim) { return !dim.is_unknown(); }) : 0;
  };
  while (true) {
    Graph assumed = body;
    for (size_t i = 0; i < states.size(); ++i) {
      assumed.values[assumed.inputs[kFirst + i].value].info.dims = states[i];
    }
    if (!Rewrite(assumed, [](Rewriter&, const Node&) {}).ok()) return body;
    bool holds = true;
    for (size_t i = 0; i < states.size(); ++i) {
      auto kept = ops::CommonDims(states[i], assumed.info(assumed.outputs[1 + i].value).dims);
      holds = holds && knowledge(kept) == knowledge(states[i]);
      states[i] = std::move(kept);
    }
    if (holds) return assumed;
  }
}

// A Scan's body gets the states, then one slice of each scanned input.
void AdjustForScan(std::vector<TensorInfo>& arguments, size_t count, AttributeReader& attributes) {
  const auto scanned = static_cast<size_t>(attributes.Get<int64_t>("num_scan_inputs"));
  if (scanned > count) return;
  Ints axes = attributes.Get<Ints>("scan_input_axes");
  axes.resize(scanned);
  for (size_t i = 0; i < scanned; ++i) {
    std::optional<Dims>& dims = arguments[count - scanned + i].dims;
    if (!dims) continue;
    const int64_t axis = axes[i] < 0 ? axes[i] + std::ssize(*dims) : axes[i];
    if (axis >= 0 && axis < std::ssize(*dims)) dims->erase(dims->begin() + axis);
  }
}

absl::StatusOr<Tensor> ConstantNodeValue(const Attributes& attributes) {
  if (attributes.size() != 1) return Invalid("expected one attribute, got %d", attributes.size());
  const auto& [name, value] = *attributes.begin();
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* number = std::get_if<int64_t>(&value)) return Tensor::Scalar(*number);
  if (const auto* number = std::get_if<float>(&value)) return Tensor::Scalar(*number);
  if (const auto* list = std::get_if<Ints>(&value)) return Tensor::Vector(*list);
  if (const auto* list = std::get_if<Floats>(&value)) return Tensor::Vector(*list);
  if (const auto* text = std::get_if<std::string>(&value)) return StringTensor({}, {text, 1});
  if (const auto* list = std::get_if<Strings>(&value)) {
    return StringTensor({std::ssize(*list)}, *list);
  }
  return Invalid("attribute '%s' is not a constant", name);
}

// Leaves out trailing optional outputs that have no name.
size_t StatedOutputCount(const NodeProto& node) {
  const OperatorSchema* schema = ops::FindSchema(OperatorName(node));
  int count = node.output_size();
  while (count > 1 && node.output(count - 1).empty() &&
         (schema == nullptr || schema->output(count - 1).optional)) {
    --count;
  }
  return count;
}

class GraphReader {
 public:
  // `enclosure` is null for the model's own graph.
  GraphReader(int64_t opset, ExternalData& external_data, const Enclosure* enclosure)
      : opset_(opset), external_data_(external_data), enclosure_(enclosure) {}

  absl::StatusOr<Graph> Read(GraphProto& proto) {
    if (enclosure_ != nullptr) graph_.symbols = enclosure_->symbols;
    SENNIT_RETURN_IF_ERROR(ReadInitializers(proto));
    SENNIT_RETURN_IF_ERROR(ReadInputs(proto));
    if (enclosure_ != nullptr) AddCaptures();
    SENNIT_ASSIGN_OR_RETURN(const std::vector<NodeProto*> nodes, SortNodes(proto));
    for (NodeProto* node : nodes) {
      const absl::Status status = ReadNode(*node);
      // The writer's errors name the node already.
      SENNIT_RETURN_IF_ERROR(writer_.status());
      if (!status.ok()) return WithContext(status, DescribeProto(*node));
    }
    SENNIT_RETURN_IF_ERROR(ReadOutputs(proto));
    SENNIT_RETURN_IF_ERROR(writer_.status());
    return std::move(graph_);
  }

  // Whether `Read` failed because an operator refused its node, not because the file is broken.
  bool node_was_refused() const { return absl::IsInvalidArgument(writer_.status()); }

 private:
  absl::Status Define(const std::string& name, ValueId value) {
    if (names_.emplace(name, value).second) return absl::OkStatus();
    return Invalid("tensor '%s' is defined twice", name);
  }

  absl::StatusOr<ValueId> Find(const std::string& name) const {
    for (const auto* scope : {&names_, &captured_names_}) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    return Invalid("tensor '%s' is not an input, an initializer or the output of a node", name);
  }

  absl::Status DefineConstant(const std::string& name, absl::StatusOr<Tensor> tensor) {
    if (!tensor.ok()) return WithContext(tensor.status(), "initializer '" + name + "'");
    // Converters may save a shared weight once for each layer that uses it.
    const auto known = names_.find(name);
    if (known != names_.end() && writer_.info(known->second).constant == *tensor) {
      return absl::OkStatus();
    }
    return Define(name, writer_.Constant(*std::move(tensor), name));
  }

  absl::Status ReadInitializers(GraphProto& proto) {
    for (TensorProto& tensor : *proto.mutable_initializer()) {
      SENNIT_RETURN_IF_ERROR(DefineConstant(tensor.name(), TakeTensor(tensor, external_data_)));
    }
    for (SparseTensorProto& tensor : *proto.mutable_sparse_initializer()) {
      const std::string name = tensor.values().name();
      SENNIT_RETURN_IF_ERROR(DefineConstant(name, TakeSparseTensor(tensor, external_data_)));
    }
    return absl::OkStatus();
  }

  absl::Status ReadInputs(const GraphProto& proto) {
    for (const ValueInfoProto& input : proto.input()) {
      // Old files list every weight as an input too.
      const auto known = names_.find(input.name());
      if (known != names_.end() && writer_.info(known->second).constant) continue;
      absl::StatusOr<TensorInfo> info = InputInfo(input, graph_.inputs.size());
      if (!info.ok()) return WithContext(info.status(), "input '" + input.name() + "'");
      SENNIT_RETURN_IF_ERROR(
          Define(input.name(), writer_.Input(input.name(), info->type, std::move(info->dims))));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TensorInfo> InputInfo(const ValueInfoProto& input, size_t position) {
    if (input.name().empty()) return Invalid("the name is missing");
    SENNIT_RETURN_IF_ERROR(CheckIsTensor(input.type()));
    TensorInfo info;
    if (enclosure_ != nullptr && position < enclosure_->arguments.size()) {
      info = enclosure_->arguments[position];
      if (position + enclosure_->declared_captures >= enclosure_->arguments.size()) return info;
    }
    const TypeProto::Tensor& declared = input.type().tensor_type();
    if (declared.elem_type() != 0 || info.type == DataType::kUndefined) {
      SENNIT_ASSIGN_OR_RETURN(info.type, DecodeElementType(declared.elem_type()));
    }
    if (!declared.has_shape()) return info;
    if (enclosure_ == nullptr) {
      SENNIT_ASSIGN_OR_RETURN(info.dims, InputDims(input.name(), declared.shape()));
    } else if (enclosure_->is_loop && position < ops::Loop::kFirstState &&
               declared.shape().dim_size() == 1) {
      // The iteration number and the condition may be lists of one. The other shapes that a
      // subgraph declares are often those of one iteration only.
      info.dims = Dims{Dim(1)};
    }
    return info;
  }

  absl::StatusOr<Dims> InputDims(const std::string& input, const TensorShapeProto& shape) {
    Dims dims;
    Shape smallest;
    // A name that is new in this input and repeats, as in [batch, 3, "dynamic", "dynamic"], is
    // taken to mean only "free".
    const size_t first_new = graph_.symbols.size();
    const auto repeats = [&](const std::string& name) {
      return std::ranges::count(std::span(graph_.symbols).subspan(first_new), name) > 0;
    };
    for (const TensorShapeProto::Dimension& dim : shape.dim()) {
      const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
      smallest.push_back(is_fixed ? dim.dim_value() : 1);
      if (is_fixed) {
        dims.emplace_back(dim.dim_value());
      } else if (IsPlaceholderName(dim.dim_param()) || repeats(dim.dim_param())) {
        dims.push_back(writer_.Symbol(absl::StrFormat("%s:%d", input, dims.size())));
      } else {
        dims.push_back(writer_.Symbol(dim.dim_param()));
      }
    }
    SENNIT_RETURN_IF_ERROR(CheckShape(smallest));
    return dims;
  }

  void AddCaptures() {
    for (const auto& [name, info] : enclosure_->captures) {
      captured_names_[name] = info.constant ? writer_.Constant(info.constant, name)
                                            : writer_.Input(name, info.type, info.dims);
    }
  }

  absl::Status ReadOutputs(const GraphProto& proto) {
    if (proto.output().empty()) return Invalid("the graph has no outputs");
    absl::flat_hash_set<std::string_view> seen;
    for (const ValueInfoProto& output : proto.output()) {
      // A model's outputs are asked for by name, a subgraph's by position.
      if (!seen.insert(output.name()).second && enclosure_ == nullptr) continue;
      const std::string context = "output '" + output.name() + "'";
      SENNIT_RETURN_IF_ERROR(WithContext(CheckIsTensor(output.type()), context));
      const absl::StatusOr<ValueId> value = Find(output.name());
      if (!value.ok()) return WithContext(value.status(), context);
      if (enclosure_ == nullptr && writer_.info(*value).type == DataType::kBytes) {
        return Unsupported("%s is a string tensor, which only an input may be", context);
      }
      writer_.Output(output.name(), *value);
    }
    return absl::OkStatus();
  }

  absl::Status ReadNode(NodeProto& proto) {
    SourceNode node{.op_type = OperatorName(proto),
                    .opset = NodeOpset(proto, opset_),
                    .output_count = StatedOutputCount(proto)};
    if (node.output_count == 0) return Invalid("it has no outputs");
    for (const std::string& name : proto.input()) {
      SENNIT_ASSIGN_OR_RETURN(const ValueId value, name.empty() ? kNoValue : Find(name));
      node.inputs.push_back(value);
    }
    SENNIT_RETURN_IF_ERROR(ReadAttributes(proto, node));
    SENNIT_ASSIGN_OR_RETURN(Origin origin, ReadOrigin(proto));
    writer_.set_origin(std::move(origin));

    const size_t count = node.output_count;
    const auto first_new = static_cast<ValueId>(graph_.values.size());
    SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> outputs, WriteNode(std::move(node)));
    if (outputs.size() < count) {
      return Invalid("expected at most %d outputs, got %d", outputs.size(), count);
    }
    for (size_t i = 0; i < count; ++i) {
      const std::string& name = proto.output(static_cast<int>(i));
      if (name.empty()) continue;
      SENNIT_RETURN_IF_ERROR(Define(name, outputs[i]));
      // An absorbed node passes on a value that has its name already.
      if (outputs[i] >= first_new) writer_.Rename(outputs[i], name);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<ValueId>> WriteNode(SourceNode node) {
    if (node.op_type != "Constant") return WriteUpgraded(writer_, std::move(node));
    SENNIT_ASSIGN_OR_RETURN(Tensor value, ConstantNodeValue(node.attributes));
    return std::vector{writer_.Constant(std::move(value))};
  }

  absl::Status ReadAttributes(NodeProto& proto, SourceNode& node) {
    std::vector<AttributeProto*> subgraphs;
    for (AttributeProto& attribute : *proto.mutable_attribute()) {
      if (attribute.type() == AttributeProto::GRAPH) {
        subgraphs.push_back(&attribute);
      } else {
        SENNIT_RETURN_IF_ERROR(SetAttribute(node, attribute.name(), TakeAttribute(attribute)));
      }
    }
    if (subgraphs.empty()) return absl::OkStatus();
    SENNIT_ASSIGN_OR_RETURN(const Enclosure enclosure, Enclose(proto, node));
    for (AttributeProto* attribute : subgraphs) {
      SENNIT_RETURN_IF_ERROR(ReadSubgraph(*attribute, enclosure, node));
    }
    return absl::OkStatus();
  }

  static absl::Status SetAttribute(SourceNode& node, const std::string& name,
                                   absl::StatusOr<Attribute> value) {
    if (!value.ok()) return WithContext(value.status(), "attribute '" + name + "'");
    if (node.attributes.emplace(name, *std::move(value)).second) return absl::OkStatus();
    return Invalid("attribute '%s' is given twice", name);
  }

  absl::StatusOr<Attribute> TakeAttribute(AttributeProto& proto) {
    switch (proto.type()) {
      case AttributeProto::FLOAT:
        return Attribute(proto.f());
      case AttributeProto::INT:
        return Attribute(proto.i());
      case AttributeProto::STRING:
        return Attribute(proto.s());
      case AttributeProto::FLOATS:
        return Attribute(Floats(proto.floats().begin(), proto.floats().end()));
      case AttributeProto::INTS:
        return Attribute(Ints(proto.ints().begin(), proto.ints().end()));
      case AttributeProto::STRINGS:
        return Attribute(Strings(proto.strings().begin(), proto.strings().end()));
      case AttributeProto::TENSOR:
        return TakeTensor(*proto.mutable_t(), external_data_);
      case AttributeProto::SPARSE_TENSOR:
        return TakeSparseTensor(*proto.mutable_sparse_tensor(), external_data_);
      default:
        return Unsupported("attribute type %d is not supported", proto.type());
    }
  }

  absl::Status ReadSubgraph(AttributeProto& proto, const Enclosure& enclosure, SourceNode& node) {
    GraphReader reader(opset_, external_data_, &enclosure);
    absl::StatusOr<Graph> graph = reader.Read(*proto.mutable_g());
    if (node.op_type == "If" && reader.node_was_refused()) {
      return SetAttribute(node, ops::If::Branch::ErrorAttribute(proto.name()),
                          Attribute(std::string(graph.status().message())));
    }
    if (!graph.ok()) return SetAttribute(node, proto.name(), graph.status());
    if (enclosure.is_loop) {
      std::vector<std::optional<Dims>> states;
      for (size_t i = ops::Loop::kFirstState;
           i + enclosure.declared_captures < enclosure.arguments.size(); ++i) {
        const ValueId state = node.inputs[i];
        states.push_back(state == kNoValue ? std::nullopt : writer_.info(state).dims);
      }
      graph = WithInvariantDims(*graph, std::move(states));
    }
    return SetAttribute(node, proto.name(),
                        Attribute(std::make_shared<const Graph>(*std::move(graph))));
  }

  // Also appends the captured values to the node's inputs.
  absl::StatusOr<Enclosure> Enclose(const NodeProto& proto, SourceNode& node) const {
    Enclosure enclosure{.is_loop = node.op_type == "Loop", .symbols = graph_.symbols};
    if (enclosure.is_loop && node.inputs.size() < ops::Loop::kFirstState) {
      node.inputs.resize(ops::Loop::kFirstState, kNoValue);
    }
    std::vector<TensorInfo>& arguments = enclosure.arguments;
    for (const ValueId input : node.inputs) {
      arguments.push_back(input == kNoValue ? TensorInfo{} : writer_.info(input));
    }
    // An If keeps its condition to itself.
    if (node.op_type == "If" && !arguments.empty()) arguments.erase(arguments.begin());

    AttributeReader attributes(node.attributes);
    int64_t captures = attributes.Get<int64_t>("captures");
    if (captures < 0 || captures > std::ssize(arguments)) {
      return Invalid("attribute 'captures' must be 0 to %d, got %d", arguments.size(), captures);
    }
    enclosure.declared_captures = captures;
    const size_t own_count = arguments.size() - captures;
    if (enclosure.is_loop) AdjustForLoop(arguments, own_count);
    if (node.op_type == "Scan") AdjustForScan(arguments, own_count, attributes);

    for (const std::string& name : CapturedNames(proto)) {
      SENNIT_ASSIGN_OR_RETURN(const ValueId value, Find(name));
      enclosure.captures.push_back({name, writer_.info(value)});
      if (writer_.info(value).constant) continue;
      node.inputs.push_back(value);
      ++captures;
    }
    node.attributes["captures"] = captures;
    return enclosure;
  }

  int64_t opset_;
  ExternalData& external_data_;
  const Enclosure* enclosure_;
  Graph graph_;
  GraphWriter writer_{graph_};
  absl::flat_hash_map<std::string, ValueId> names_;
  // Hidden by `names_`.
  absl::flat_hash_map<std::string, ValueId> captured_names_;
};

}  // namespace

absl::StatusOr<Graph> ReadGraph(GraphProto& proto, int64_t opset, ExternalData& external_data) {
  return GraphReader(opset, external_data, nullptr).Read(proto);
}

}  // namespace sennit::onnx
