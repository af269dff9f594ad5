// Writes graphs as ONNX. Importing the result gives the same nodes in the same order, with their
// origins (kept in node metadata), so a prepared graph is simply an ONNX file that may use the
// `ai.sennit` operators.
#pragma once

#include <filesystem>
#include <string>

#include "graph/core/graph.h"

namespace sennit {

// One serialised model with its weights inside. Fails past Protocol Buffers' 2 GB.
absl::StatusOr<std::string> ExportOnnx(const Graph& graph);

// A small graph file at `path`, and beside it "<path>.weights" with every large constant as
// aligned external data.
absl::Status ExportOnnxFiles(const Graph& graph, const std::filesystem::path& path);

}  // namespace sennit
