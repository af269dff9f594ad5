#include "graph/onnx/import.h"

#include <algorithm>
#include <array>
#include <climits>

#include "absl/strings/str_join.h"
#include "graph/onnx/functions.h"
#include "graph/onnx/graph_reader.h"
#include "graph/onnx/limits.h"
#include "graph/onnx/message_file.h"
#include "graph/onnx/node_proto.h"
#include "graph/onnx/sequences.h"
#include "graph/onnx/tensor_proto.h"
#include "graph/onnx/upgrade.h"
#include "graph/ops/registry.h"
#include "graph/ops/vision/image.h"

namespace sennit {
namespace {

constexpr std::string_view kModelKind = "ONNX model";
// For a graph that Sennit wrote. Its source was checked, and may have had fewer nodes.
constexpr ModelLimits kNoImportLimits{
    .model_bytes = INT64_MAX, .graph_nodes = INT_MAX, .graph_depth = INT_MAX};
constexpr auto kRandomOperators =
    std::to_array<std::string_view>({"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike",
                                     "RandomUniform", "RandomUniformLike"});

// Appends `graph` and all the graphs inside it.
void CollectGraphs(onnx::GraphProto& graph, std::vector<onnx::GraphProto*>& graphs) {
  graphs.push_back(&graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) CollectGraphs(*attribute.mutable_g(), graphs);
    }
  }
}

// The version of the default domain.
absl::StatusOr<int64_t> ModelOpset(const onnx::ModelProto& model) {
  if (!model.has_graph() || model.opset_import().empty()) {
    return Invalid("the model has no %s: it is truncated, or not an ONNX model",
                   model.has_graph() ? "opset" : "graph");
  }
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (opset.domain() != vision::kDomain || opset.version() == vision::kDomainVersion) continue;
    return Unsupported("the model uses version %d of %s, but Sennit knows version %d",
                       opset.version(), vision::kDomain, vision::kDomainVersion);
  }
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (!onnx::IsDefaultDomain(opset.domain())) continue;
    if (opset.version() < 1 || opset.version() > onnx::kNewestOpset) {
      return Unsupported("the model uses opset %d, but Sennit knows opsets 1 to %d",
                         opset.version(), onnx::kNewestOpset);
    }
    return opset.version();
  }
  return onnx::kNewestOpset;
}

// After the operator and the position in the file: "Conv_3".
void NameUnnamedNodes(std::span<onnx::GraphProto* const> graphs) {
  int position = 0;
  for (onnx::GraphProto* graph : graphs) {
    for (onnx::NodeProto& node : *graph->mutable_node()) {
      if (node.name().empty()) node.set_name(absl::StrFormat("%s_%d", node.op_type(), position));
      ++position;
    }
  }
}

absl::Status CheckOperatorsExist(std::span<onnx::GraphProto* const> graphs) {
  // Each with the first node that uses it.
  std::map<std::string, std::string> missing;
  for (const onnx::GraphProto* graph : graphs) {
    for (const onnx::NodeProto& node : graph->node()) {
      const std::string name = onnx::OperatorName(node);
      if (onnx::OperatorsReplacedOnImport().contains(name)) continue;
      if (ops::FindSchema(name) == nullptr) missing.emplace(name, node.name());
    }
  }
  if (missing.empty()) return absl::OkStatus();
  std::vector<std::string> items;
  for (const auto& [name, node] : missing) {
    const bool is_random = std::count(kRandomOperators.begin(), kRandomOperators.end(), name) > 0;
    items.push_back(absl::StrFormat(
        "%s (node '%s'%s)", name, node,
        is_random ? "; it is random, but retries and caching need repeatable results" : ""));
  }
  return Unsupported("unsupported operator%s: %s", items.size() == 1 ? "" : "s",
                     absl::StrJoin(items, ", "));
}

// Leaves a model within `limits`, with named nodes and no calls of functions.
absl::Status ExpandModel(onnx::ModelProto& model, const ModelLimits& limits) {
  SENNIT_RETURN_IF_ERROR(ModelOpset(model).status());
  std::vector<onnx::GraphProto*> graphs;
  CollectGraphs(*model.mutable_graph(), graphs);
  NameUnnamedNodes(graphs);
  SENNIT_RETURN_IF_ERROR(onnx::InlineFunctions(model, limits));
  return onnx::CheckGraphLimits(model.graph(), limits);
}

absl::StatusOr<Graph> ImportExpanded(onnx::ModelProto& model, onnx::ExternalData external_data) {
  SENNIT_ASSIGN_OR_RETURN(const int64_t opset, ModelOpset(model));
  onnx::BypassSequences(*model.mutable_graph());
  std::vector<onnx::GraphProto*> graphs;
  CollectGraphs(*model.mutable_graph(), graphs);
  SENNIT_RETURN_IF_ERROR(CheckOperatorsExist(graphs));
  return onnx::ReadGraph(*model.mutable_graph(), opset, external_data);
}

struct ExternalLocations {
  void Add(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    found.insert(onnx::ExternalLocation(tensor));
  }
  void Add(const onnx::SparseTensorProto& tensor) {
    Add(tensor.values());
    Add(tensor.indices());
  }
  void Add(const onnx::AttributeProto& attribute) {
    Add(attribute.t());
    Add(attribute.sparse_tensor());
    Add(attribute.g());
  }
  void Add(const onnx::NodeProto& node) { AddAll(node.attribute()); }
  void Add(const onnx::GraphProto& graph) {
    AddAll(graph.initializer());
    AddAll(graph.sparse_initializer());
    AddAll(graph.node());
  }
  void Add(const onnx::FunctionProto& function) {
    AddAll(function.attribute_proto());
    AddAll(function.node());
  }
  template <typename Messages>
  void AddAll(const Messages& messages) {
    for (const auto& message : messages) Add(message);
  }

  std::set<std::string> found;
};

absl::StatusOr<std::vector<std::filesystem::path>> FindExternalFiles(
    const onnx::ModelProto& model, const std::filesystem::path& path) {
  ExternalLocations locations;
  locations.Add(model.graph());
  locations.AddAll(model.functions());
  const onnx::ExternalData external_data = onnx::ExternalData::Beside(path);
  std::set<std::filesystem::path> files;
  for (const std::string& location : locations.found) {
    SENNIT_ASSIGN_OR_RETURN(std::filesystem::path file, external_data.Find(location));
    files.insert(std::move(file));
  }
  return std::vector(files.begin(), files.end());
}

// Refuses by their sizes on disk, before anything reads them.
absl::Status CheckFileSizes(std::span<const std::filesystem::path> files,
                            const ModelLimits& limits) {
  size_t total = 0;
  for (const std::filesystem::path& file : files) {
    std::error_code error;
    const size_t size = std::filesystem::file_size(file, error);
    if (!error) total += size;
    SENNIT_RETURN_IF_ERROR(onnx::CheckModelBytes(total, limits));
  }
  return absl::OkStatus();
}

// Parses and expands the model at `path`, and returns all its files.
absl::StatusOr<std::vector<std::filesystem::path>> ReadModelFile(const std::filesystem::path& path,
                                                                 const ModelLimits& limits,
                                                                 onnx::ModelProto& model) {
  SENNIT_RETURN_IF_ERROR(CheckFileSizes({&path, 1}, limits));
  SENNIT_RETURN_IF_ERROR(onnx::ParseMessageFile(path, kModelKind, model));
  SENNIT_RETURN_IF_ERROR(ExpandModel(model, limits));
  SENNIT_ASSIGN_OR_RETURN(std::vector<std::filesystem::path> files, FindExternalFiles(model, path));
  files.push_back(path);
  SENNIT_RETURN_IF_ERROR(CheckFileSizes(files, limits));
  return files;
}

absl::StatusOr<Graph> ImportBytes(std::string_view bytes, onnx::ExternalData external_data,
                                  const ModelLimits& limits) {
  SENNIT_RETURN_IF_ERROR(onnx::CheckModelBytes(bytes.size(), limits));
  onnx::ModelProto model;
  SENNIT_RETURN_IF_ERROR(onnx::ParseMessage(bytes, kModelKind, model));
  SENNIT_RETURN_IF_ERROR(ExpandModel(model, limits));
  return ImportExpanded(model, std::move(external_data));
}

}  // namespace

absl::StatusOr<Graph> ImportOnnxFile(const std::filesystem::path& path, const ModelLimits& limits) {
  onnx::ModelProto model;
  SENNIT_RETURN_IF_ERROR(ReadModelFile(path, limits, model).status());
  return ImportExpanded(model, onnx::ExternalData::Beside(path));
}

absl::StatusOr<Graph> ImportOnnx(std::string_view bytes, const std::filesystem::path& folder,
                                 const ModelLimits& limits) {
  return ImportBytes(bytes, onnx::ExternalData(folder), limits);
}

absl::StatusOr<Graph> ImportOnnxWithWeights(std::string_view bytes,
                                            std::shared_ptr<Buffer> weights) {
  return ImportBytes(bytes, onnx::ExternalData::InOneFile(std::move(weights)), kNoImportLimits);
}

absl::StatusOr<std::vector<std::filesystem::path>> CheckOnnxFile(const std::filesystem::path& path,
                                                                 const ModelLimits& limits) {
  onnx::ModelProto model;
  return ReadModelFile(path, limits, model);
}

absl::StatusOr<std::vector<std::filesystem::path>> ExternalDataFiles(
    const std::filesystem::path& model_path) {
  onnx::ModelProto model;
  SENNIT_RETURN_IF_ERROR(onnx::ParseMessageFile(model_path, kModelKind, model));
  return FindExternalFiles(model, model_path);
}

}  // namespace sennit
