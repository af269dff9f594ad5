#include "compute/lowering/channels_last.h"
#include "compute/lowering/shuffle.h"
#include "compute/opencl/direct/kernels.h"
#include "compute/opencl/families.h"
#include "compute/opencl/lanes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/pooling.h"

namespace sennit::opencl {
namespace {

bool IsImage(const TensorInfo& tensor) { return tensor.dims && IsImageRank(tensor.dims->size()); }

bool SupportsPool(const ops::Pool& pool, const TensorInfo& input) {
  if (!pool.global) return IsImageRank(pool.window.kernel_shape.size() + 2);
  return pool.kind != ops::Pool::Kind::kLp || pool.p <= 2 || IsImage(input);
}

bool SupportsDirect(const Graph& graph, const Node& node) {
  if (node.input(0) == kNoValue || node.outputs.size() != 1) return false;
  if (!LowersToFloat(graph, node.inputs[0])) return false;
  if (const auto* pool = node.as<ops::Pool>()) {
    return SupportsPool(*pool, graph.info(node.inputs[0]));
  }
  if (node.as<ops::ConvTranspose>() != nullptr) return IsImage(graph.info(node.inputs[1]));
  const auto* conv = node.as<ops::Conv>();
  if (conv == nullptr || conv->group == 1) return false;
  const TensorInfo& weights = graph.info(node.inputs[ops::Conv::kWeights]);
  return IsImage(weights) && (*weights.dims)[1] == 1;
}

void ProposeDirect(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates) {
  const Node& node = request.node;
  if (node.op_type() == kChannelsLastConv) {
    direct::ProposeDepthwise(request, candidates);
  } else if (node.op_type() == kChannelsLastConvTranspose) {
    direct::ProposeTransposed(request, device, candidates);
  } else if (node.op_type() == kChannelsLastPool ||
             (node.as<ops::Pool>() != nullptr && SupportsDirect(request.graph, node))) {
    direct::ProposePool(request, device, candidates);
  }
}

}  // namespace

const Family kDirectFamily = {SupportsDirect, ProposeDirect};

}  // namespace sennit::opencl
