#include "compute/cpu/winograd/raw_input.h"

#include <algorithm>
#include <span>
#include <vector>

#include "compute/cpu/direct/separable_block.h"
#include "compute/cpu/half/lower.h"
#include "compute/cpu/kernels/join_convs.h"
#include "compute/lowering/channels_last.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"

namespace sennit::cpu {
namespace {

// The inputs whose elements may come out of a node unweighted: all of them, unless it is known not
// to be so.
std::span<const ValueId> UnweightedInputs(const Node& node) {
  const std::span<const ValueId> inputs = node.inputs;
  // A fourth input is a fused residual.
  if (node.op_type() == kChannelsLastConv || node.op_type() == kHalfConv ||
      node.as<ops::MatMul>() != nullptr || node.as<ops::Gemm>() != nullptr ||
      node.op_type() == kChannelsLastConvTranspose) {
    return inputs.subspan(std::min<size_t>(ops::Conv::kResidual, inputs.size()));
  }
  if (node.as<SeparableBlock>() != nullptr) {
    return inputs.subspan(std::min<size_t>(SeparableBlock::kResidual, inputs.size()));
  }
  if (node.op_type() == kJoinedConvs || node.op_type() == "Shape") return {};
  return inputs;
}

}  // namespace

bool CarriesRawInput(const Graph& graph, ValueId value) {
  std::vector<ValueId> sources{value};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !sources.empty(); ++node) {
    size_t produced = 0;
    for (const ValueId output : node->outputs) produced += std::erase(sources, output);
    if (produced == 0) continue;
    for (const ValueId input : UnweightedInputs(*node)) {
      if (input != kNoValue && !graph.info(input).constant) sources.push_back(input);
    }
  }
  return !sources.empty();
}

}  // namespace sennit::cpu
