#include "graph/builder/network.h"

#include <algorithm>
#include <utility>

#include "graph/builder/stream.h"
#include "graph/io/file.h"
#include "graph/onnx/export.h"

namespace sennit::builder {

Network& Network::operator<<(const Layer& layer) {
  layers_ = std::move(layers_) << layer;
  return *this;
}

absl::StatusOr<Graph> Network::ToGraph() const {
  Graph graph;
  Stream stream(graph);
  SENNIT_RETURN_IF_ERROR(stream.Append(layers_));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> parts, stream.Parts());
  const auto is_output = [&](ValueId part) {
    return std::ranges::count(graph.outputs, part, &Port::value) > 0;
  };
  if (std::ranges::all_of(parts, is_output)) return graph;
  SENNIT_ASSIGN_OR_RETURN(const ValueId last, stream.Current());
  SENNIT_RETURN_IF_ERROR(stream.AddOutput("output", last));
  return graph;
}

absl::StatusOr<std::string> Network::ToOnnx() const {
  SENNIT_ASSIGN_OR_RETURN(const Graph graph, ToGraph());
  return ExportOnnx(graph);
}

absl::Status Network::Save(const std::filesystem::path& path) const {
  SENNIT_ASSIGN_OR_RETURN(const std::string model, ToOnnx());
  return WriteFile(path, model);
}

}  // namespace sennit::builder
