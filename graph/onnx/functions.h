// Model-local functions.
#pragma once

#include "graph/core/model_limits.h"
#include "graph/core/status.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

// Replaces every call in the model's graph and subgraphs by the function's nodes, named
// "<call>/<node>". Refuses recursion, and an expansion past `limits`.
absl::Status InlineFunctions(ModelProto& model, const ModelLimits& limits);

// The version of the default domain for a node: its function's, if it came from one that has it.
int64_t NodeOpset(const NodeProto& node, int64_t model_opset);

}  // namespace sennit::onnx
