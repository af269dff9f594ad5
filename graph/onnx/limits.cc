#include "graph/onnx/limits.h"

#include <utility>

#include "graph/core/status.h"
#include "graph/core/tensor.h"

namespace sennit::onnx {
namespace {

// 0 for a tensor that the reader will refuse.
size_t DenseBytes(int32_t element_type, const google::protobuf::RepeatedField<int64_t>& dims) {
  const std::optional<DataType> type = DataTypeFromOnnx(element_type);
  const Shape shape(dims.begin(), dims.end());
  return type && CheckShape(shape).ok() ? ElementCount(shape) * ElementSize(*type) : 0;
}

class GraphMeter {
 public:
  explicit GraphMeter(const ModelLimits& limits) : limits_(limits) {}

  absl::Status Add(const GraphProto& graph, size_t depth) {
    SENNIT_RETURN_IF_ERROR(CheckDepth(depth, limits_));
    nodes_ += graph.node_size();
    SENNIT_RETURN_IF_ERROR(CheckNodeCount(nodes_, limits_));
    for (const TensorProto& tensor : graph.initializer()) SENNIT_RETURN_IF_ERROR(Add(tensor));
    for (const SparseTensorProto& tensor : graph.sparse_initializer()) {
      SENNIT_RETURN_IF_ERROR(Add(tensor));
    }
    for (const NodeProto& node : graph.node()) {
      for (const AttributeProto& attribute : node.attribute()) {
        SENNIT_RETURN_IF_ERROR(Add(attribute, depth));
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Add(const AttributeProto& attribute, size_t depth) {
    SENNIT_RETURN_IF_ERROR(Add(attribute.t()));
    SENNIT_RETURN_IF_ERROR(Add(attribute.sparse_tensor()));
    return attribute.has_g() ? Add(attribute.g(), depth + 1) : absl::OkStatus();
  }

  absl::Status Add(const TensorProto& tensor) {
    if (tensor.data_location() != TensorProto::EXTERNAL) return absl::OkStatus();
    bytes_ += DenseBytes(tensor.data_type(), tensor.dims());
    return CheckModelBytes(bytes_, limits_);
  }

  absl::Status Add(const SparseTensorProto& tensor) {
    bytes_ += DenseBytes(tensor.values().data_type(), tensor.dims());
    return CheckModelBytes(bytes_, limits_);
  }

  const ModelLimits& limits_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

absl::Status CheckModelBytes(size_t bytes, const ModelLimits& limits) {
  if (bytes <= limits.model_bytes) return absl::OkStatus();
  return Invalid("the model takes at least %d bytes, above the limit of %d (--max-model-size)",
                 bytes, limits.model_bytes);
}

absl::Status CheckNodeCount(size_t nodes, const ModelLimits& limits) {
  if (std::cmp_less_equal(nodes, limits.graph_nodes)) return absl::OkStatus();
  return Invalid(
      "with its subgraphs and functions, the model has more than the limit of %d nodes "
      "(--max-graph-nodes)",
      limits.graph_nodes);
}

absl::Status CheckDepth(size_t depth, const ModelLimits& limits) {
  if (std::cmp_less_equal(depth, limits.graph_depth)) return absl::OkStatus();
  return Invalid(
      "subgraphs and functions are nested deeper than the limit of %d (--max-graph-depth)",
      limits.graph_depth);
}

absl::Status CheckGraphLimits(const GraphProto& graph, const ModelLimits& limits) {
  return GraphMeter(limits).Add(graph, 0);
}

}  // namespace sennit::onnx
