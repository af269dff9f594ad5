// Holds a model to its limits on size, nodes and nesting, before its graph is read.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "graph/core/model_limits.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

// Each refusal is INVALID_ARGUMENT, and names the limit's flag.
absl::Status CheckModelBytes(size_t bytes, const ModelLimits& limits);
absl::Status CheckNodeCount(size_t nodes, const ModelLimits& limits);
// A node of the model's own graph is at depth 0.
absl::Status CheckDepth(size_t depth, const ModelLimits& limits);

// All three, for a graph and its subgraphs. Its size is that of the tensors that lie outside its
// message: external ones, of which many may share their bytes, and sparse ones made dense.
absl::Status CheckGraphLimits(const GraphProto& graph, const ModelLimits& limits);

}  // namespace sennit::onnx
