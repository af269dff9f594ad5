#include "compute/cpu/half/lower.h"

#include <algorithm>
#include <span>
#include <vector>

#include "compute/cpu/fused_tail.h"
#include "compute/cpu/winograd/microkernels.h"
#include "compute/lowering/channels_last.h"
#include "graph/ops/convolution.h"

namespace sennit::cpu {
namespace {

template <DataType kOutput>
const OperatorSchema* HalfConvSchema() {
  constexpr Operand kImage = Of({DataType::kFloat32, DataType::kBfloat16, DataType::kFloat16});
  static const OperatorSchema kSchema{.name = kHalfConv,
                                      .types = {DataType::kFloat32},
                                      .inputs = {kImage, kData, Optional(kData), Optional(kImage)},
                                      .outputs = {Of(kOutput)}};
  return &kSchema;
}

const OperatorSchema* HalfConvSchema(DataType output) {
  if (output == DataType::kBfloat16) return HalfConvSchema<DataType::kBfloat16>();
  if (output == DataType::kFloat16) return HalfConvSchema<DataType::kFloat16>();
  return HalfConvSchema<DataType::kFloat32>();
}

// The input channels in a group of a convolution that gains from pairs; 0 for any other node.
int64_t ChannelsToPair(const Graph& graph, const Node& node) {
  if (node.op_type() != kChannelsLastConv) return 0;
  const Tensor& weights = graph.info(node.inputs[ops::Conv::kWeights]).constant;
  return weights && weights.shape()[1] >= 2 ? weights.shape()[1] : 0;
}

// Marks each value that some node needs in float32.
std::vector<bool> FindWideValues(const Graph& graph, const ExecutionOptions& options) {
  std::vector<bool> wide(graph.values.size());
  for (const Port& output : graph.outputs) wide[output.value] = true;
  for (const Node& node : graph.nodes) {
    const int64_t channels = ChannelsToPair(graph, node);
    const bool takes_narrow = channels > 0 && !MayUseWinograd(graph, node, options);
    if (!takes_narrow) {
      for (const ValueId output : node.outputs) wide[output] = true;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool may_be_narrow = takes_narrow && (i == ops::Conv::kResidual ||
                                                  (i == ops::Conv::kInput && channels % 2 == 0));
      if (node.inputs[i] != kNoValue && !may_be_narrow) wide[node.inputs[i]] = true;
    }
  }
  return wide;
}

// A float32 residual and an activation with a pass of its own both work on a float32 output.
bool CanWriteNarrow(const Graph& graph, const Node& node) {
  const ValueId residual = node.input(ops::Conv::kResidual);
  return !NeedsOwnPass(ChannelsLast::Unwrap<ops::Conv>(node).activation) &&
         (residual == kNoValue || graph.info(residual).type != DataType::kFloat32);
}

}  // namespace

bool MayUseWinograd(const Graph& graph, const Node& conv, const ExecutionOptions& options) {
  const auto& op = ChannelsLast::Unwrap<ops::Conv>(conv);
  const Shape& weights = graph.info(conv.inputs[ops::Conv::kWeights]).constant.shape();
  const auto all_are = [](std::span<const int64_t> list, int64_t value) {
    return std::all_of(list.begin(), list.end(), [&](int64_t item) { return item == value; });
  };
  return options.winograd && op.group == 1 && weights.size() == 4 &&
         all_are(std::span(weights).subspan(2), kWinogradKernel) && all_are(op.window.strides, 1) &&
         all_are(op.window.dilations, 1);
}

// Edits in place, since a `Rewriter` would check each reader against its new input before the
// reader itself had changed.
void LowerToHalf(Graph& graph, const HalfArithmetic& half, const ExecutionOptions& options) {
  const std::vector<bool> wide = FindWideValues(graph, options);
  for (Node& node : graph.nodes) {
    if (ChannelsToPair(graph, node) == 0) continue;
    DataType& output = graph.values[node.outputs[0]].info.type;
    if (!wide[node.outputs[0]] && CanWriteNarrow(graph, node)) output = half.type;
    node.schema = HalfConvSchema(output);
  }
}

}  // namespace sennit::cpu
