#include <algorithm>

#include "compute/lowering/quantised_layout.h"
#include "compute/opencl/families.h"
#include "compute/opencl/integer/kernels.h"
#include "graph/ops/pooling.h"
#include "graph/ops/quantised_arithmetic.h"

namespace sennit::opencl {
namespace integer {
namespace {

bool HasRankWithin(const TensorInfo& tensor, size_t least, size_t most) {
  return tensor.dims && tensor.dims->size() >= least && tensor.dims->size() <= most;
}

bool HasOneElement(const TensorInfo& tensor) {
  const std::optional<Shape> shape = tensor.shape();
  return shape && ElementCount(*shape) == 1;
}

bool IsImage(const TensorInfo& tensor) { return HasRankWithin(tensor, 3, 4); }

// Scales are FP32. A matrix product's scales and zero points may differ only by column.
bool SupportsProduct(const Graph& graph, const Node& node) {
  using enum ops::QuantisedProduct::Input;
  const auto all = [&](std::initializer_list<size_t> inputs, auto holds) {
    return std::ranges::all_of(inputs, [&](size_t input) {
      return node.input(input) == kNoValue || holds(graph.info(node.input(input)));
    });
  };
  const auto is_single = [](const TensorInfo& scale) { return scale.type == DataType::kFloat32; };
  const auto is_list = [](const TensorInfo& t) { return HasOneElement(t) || t.has_rank(1); };
  if (!all({kInputScale, kWeightScale, kOutputScale}, is_single)) return false;
  if (node.as<ops::QuantisedConv>() != nullptr) return all({kWeights}, IsImage);
  return all({kInputScale, kInputZeroPoint}, HasOneElement) &&
         all({kWeightScale, kWeightZeroPoint}, is_list);
}

bool SupportsLinearQuantisation(const Graph& graph, const Node& node) {
  constexpr TypeSet kReals{DataType::kFloat32, DataType::kFloat16};
  const DataType scale = graph.info(node.inputs[ops::LinearQuantisation::kScale]).type;
  const DataType output = graph.info(node.outputs[0]).type;
  const auto* quantise = node.as<ops::Quantize>();
  if (quantise == nullptr) return kReals.contains(scale) && kReals.contains(output);
  return kReals.contains(scale) && kReals.contains(graph.info(node.inputs[0]).type) &&
         quantise->precision.value_or(scale) == DataType::kFloat32 && output != DataType::kInt32;
}

bool SupportsPool(const Graph& graph, const Node& node, const ops::Pool& pool) {
  return ops::kInt8Types.contains(graph.info(node.inputs[0]).type) && node.outputs.size() == 1 &&
         !pool.global && pool.window.kernel_shape.size() <= 2;
}

bool Supports(const Graph& graph, const Node& node) {
  if (node.as<ops::QuantisedProduct>() != nullptr) return SupportsProduct(graph, node);
  if (node.as<ops::LinearQuantisation>() != nullptr) return SupportsLinearQuantisation(graph, node);
  if (const auto* pool = node.as<ops::Pool>()) return SupportsPool(graph, node, *pool);
  if (node.as<ops::QuantisedAdd>() != nullptr) {
    return HasRankWithin(graph.info(node.outputs[0]), 0, kMostAxes);
  }
  return node.as<ops::DynamicQuantize>() != nullptr;
}

void Propose(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates) {
  const Node& node = request.node;
  if (node.as<ops::LinearQuantisation>() != nullptr) {
    candidates.push_back(LinearQuantisation(request, device));
  } else if (node.as<ops::DynamicQuantize>() != nullptr) {
    candidates.push_back(DynamicQuantisation(request, device));
  } else if (node.as<ops::QuantisedAdd>() != nullptr) {
    candidates.push_back(Addition(request, device));
  } else if (node.op_type() == kChannelsLastBytePool) {
    candidates.push_back(MaxPool(request, device));
  } else {
    ProposeProduct(request, device, candidates);
  }
}

}  // namespace
}  // namespace integer

const Family kIntegerFamily = {integer::Supports, integer::Propose};

}  // namespace sennit::opencl
