#include "graph/onnx/export.h"

#include <climits>
#include <fstream>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/core/bytes_tensor.h"
#include "graph/onnx/node_proto.h"

namespace sennit {
namespace {

// The oldest opset that the importer leaves as it is, so that as many tools as possible read the
// file, and the format version that came with it.
constexpr int64_t kExportOpset = 21;
constexpr int64_t kExportIrVersion = 10;
// Smaller constants, which include all that decide shapes, stay in the graph file.
constexpr size_t kMinExternalBytes = 1024;

// Creates a new file instead of truncating the old, which a graph may still have mapped.
std::ofstream ReplaceFile(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  return std::ofstream(path, std::ios::binary);
}

absl::Status FinishFile(std::ofstream& file, const std::filesystem::path& path) {
  file.close();
  return file ? absl::OkStatus() : SystemError("cannot write " + path.string());
}

class WeightsFile {
 public:
  explicit WeightsFile(std::filesystem::path path)
      : path_(std::move(path)), file_(ReplaceFile(path_)) {}

  // Tensors that share their bytes are stored once.
  void Store(const Tensor& tensor, onnx::TensorProto& proto) {
    const std::span<const std::byte> bytes = tensor.bytes();
    const auto [entry, is_new] = offsets_.emplace(std::pair(bytes.data(), bytes.size()), size_);
    if (is_new) {
      file_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
      file_ << std::string(AlignUp(bytes.size()) - bytes.size(), '\0');
      size_ += AlignUp(bytes.size());
      if (tensor.buffer() != nullptr) tensor.buffer()->ReleasePages(bytes);
    }
    const auto describe = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& field = *proto.add_external_data();
      field.set_key(key);
      field.set_value(value);
    };
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    describe("location", path_.filename().string());
    describe("offset", std::to_string(entry->second));
    describe("length", std::to_string(bytes.size()));
  }

  absl::Status Finish() { return FinishFile(file_, path_); }

 private:
  std::filesystem::path path_;
  std::ofstream file_;
  size_t size_ = 0;
  absl::flat_hash_map<std::pair<const std::byte*, size_t>, size_t> offsets_;
};

class UniqueNames {
 public:
  // `wanted` if it is free, else that with a number.
  std::string Claim(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) {
      name = absl::StrFormat("%s_%d", wanted, ++suffix_);
    }
    return name;
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  int suffix_ = 0;
};

// Writes one graph; its subgraphs get exporters of their own.
class GraphExporter {
 public:
  // With no `weights`, all constants are written in place. `domains` gets those that nodes use.
  GraphExporter(const Graph& graph, onnx::GraphProto& proto, WeightsFile* weights,
                std::set<std::string>& domains)
      : graph_(graph), proto_(proto), weights_(weights), domains_(domains) {}

  void Write(const std::string& name) {
    proto_.set_name(name);
    // Ports choose their names first.
    for (const Port& input : graph_.inputs) {
      names_[input.value] = value_names_.Claim(input.name);
      WritePort(names_[input.value], input.value, *proto_.add_input());
    }
    std::vector<Port> aliases;
    for (const Port& output : graph_.outputs) {
      const auto [entry, is_first] = names_.try_emplace(output.value);
      const bool is_named = !is_first && entry->second == output.name;
      const std::string port = is_named ? output.name : value_names_.Claim(output.name);
      if (is_first) entry->second = port;
      if (entry->second != port) aliases.push_back({port, output.value});
      WritePort(port, output.value, *proto_.add_output());
    }

    for (const Port& input : graph_.inputs) defined_.insert(input.value);
    for (const Node& node : graph_.nodes) WriteNode(node);
    for (const Port& output : graph_.outputs) Use(output.value);
    for (const Port& alias : aliases) {
      onnx::NodeProto& node = *proto_.add_node();
      node.set_op_type("Identity");
      node.add_input(Use(alias.value));
      node.add_output(alias.name);
    }
  }

 private:
  std::string NameOf(ValueId value) {
    const auto [entry, is_new] = names_.try_emplace(value);
    if (is_new) entry->second = value_names_.Claim(graph_.values[value].name);
    return entry->second;
  }

  // A constant is written when it is first read, which leaves out those that nothing reads.
  std::string Use(ValueId value) {
    if (value == kNoValue) return "";
    if (defined_.insert(value).second) {
      onnx::TensorProto& initializer = *proto_.add_initializer();
      initializer.set_name(NameOf(value));
      WriteTensor(graph_.info(value).constant, initializer);
    }
    return NameOf(value);
  }

  void WritePort(const std::string& name, ValueId value, onnx::ValueInfoProto& proto) const {
    const TensorInfo& info = graph_.info(value);
    proto.set_name(name);
    onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int32_t>(info.type));
    if (!info.dims) return;
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Dim dim : *info.dims) {
      onnx::TensorShapeProto::Dimension& written = *shape.add_dim();
      if (dim.is_number()) written.set_dim_value(dim.number());
      if (dim.symbol()) written.set_dim_param(ToString(dim, graph_.symbols));
    }
  }

  void WriteTensor(const Tensor& tensor, onnx::TensorProto& proto) const {
    proto.set_data_type(static_cast<int32_t>(tensor.type()));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    const std::span<const std::byte> bytes = tensor.bytes();
    if (tensor.type() == DataType::kBytes) {
      for (const std::string_view element : BytesElements(tensor)) {
        proto.add_string_data(element.data(), element.size());
      }
    } else if (weights_ != nullptr && bytes.size() >= kMinExternalBytes) {
      weights_->Store(tensor, proto);
    } else if (!bytes.empty()) {
      proto.set_raw_data(bytes.data(), bytes.size());
    }
  }

  void WriteNode(const Node& node) {
    onnx::NodeProto& proto = *proto_.add_node();
    proto.set_name(node_names_.Claim(node.origin.names.empty() ? std::string(node.op_type())
                                                               : NodeName(node)));
    onnx::SetOperatorName(node.op_type(), proto);
    onnx::WriteOrigin(node.origin, proto);
    domains_.insert(proto.domain());
    for (const ValueId input : node.inputs) proto.add_input(Use(input));
    for (const ValueId output : node.outputs) {
      defined_.insert(output);
      proto.add_output(NameOf(output));
    }
    for (const auto& [name, value] : node.attributes) {
      onnx::AttributeProto& attribute = *proto.add_attribute();
      onnx::WriteAttribute(name, value, attribute);
      if (const auto* tensor = std::get_if<Tensor>(&value)) {
        WriteTensor(*tensor, *attribute.mutable_t());
      } else if (const auto* subgraph = std::get_if<Subgraph>(&value)) {
        GraphExporter(**subgraph, *attribute.mutable_g(), weights_, domains_).Write(name);
      }
    }
  }

  const Graph& graph_;
  onnx::GraphProto& proto_;
  WeightsFile* weights_;
  std::set<std::string>& domains_;
  UniqueNames value_names_;
  UniqueNames node_names_;
  absl::flat_hash_map<ValueId, std::string> names_;
  absl::flat_hash_set<ValueId> defined_;
};

// ONNX has one set of names for inputs and outputs. A model's ports cannot be renamed to suit it.
absl::Status CheckPortNames(const Graph& graph) {
  absl::flat_hash_map<std::string_view, ValueId> values;
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      if (port.name.empty()) return Invalid("an input or output has no name");
      if (values.emplace(port.name, port.value).first->second != port.value) {
        return Invalid("two inputs or outputs are named '%s'", port.name);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SerialiseModel(const Graph& graph, WeightsFile* weights) {
  SENNIT_RETURN_IF_ERROR(CheckPortNames(graph));
  onnx::ModelProto model;
  model.set_ir_version(kExportIrVersion);
  model.set_producer_name("sennit");
  std::set<std::string> domains = {""};
  GraphExporter(graph, *model.mutable_graph(), weights, domains).Write("main");
  for (const std::string& domain : domains) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(domain.empty() ? kExportOpset : 1);
  }
  if (const size_t size = model.ByteSizeLong(); size > INT_MAX) {
    return Unsupported("the model needs %d bytes, but one ONNX file holds at most 2 GB", size);
  }
  return model.SerializeAsString();
}

}  // namespace

absl::StatusOr<std::string> ExportOnnx(const Graph& graph) {
  return SerialiseModel(graph, nullptr);
}

absl::Status ExportOnnxFiles(const Graph& graph, const std::filesystem::path& path) {
  WeightsFile weights(path.string() + ".weights");
  SENNIT_ASSIGN_OR_RETURN(const std::string bytes, SerialiseModel(graph, &weights));
  SENNIT_RETURN_IF_ERROR(weights.Finish());
  std::ofstream file = ReplaceFile(path);
  file << bytes;
  return FinishFile(file, path);
}

}  // namespace sennit
