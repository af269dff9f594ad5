#include "compute/lowering/raw_input.h"

#include <vector>

#include "compute/lowering/channels_last.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"

namespace sennit {

size_t WeightedInputs(const Node& node) {
  if (node.op_type() == kChannelsLastConv || node.op_type() == kChannelsLastConvTranspose ||
      node.as<ops::MatMul>() != nullptr || node.as<ops::Gemm>() != nullptr) {
    return ops::Conv::kResidual;
  }
  return node.op_type() == "Shape" ? node.inputs.size() : 0;
}

bool CarriesRawInput(const Graph& graph, ValueId value,
                     size_t (*weighted_inputs)(const Node& node)) {
  std::vector<ValueId> sources{value};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && !sources.empty(); ++node) {
    size_t produced = 0;
    for (const ValueId output : node->outputs) produced += std::erase(sources, output);
    if (produced == 0) continue;
    for (size_t i = weighted_inputs(*node); i < node->inputs.size(); ++i) {
      const ValueId input = node->inputs[i];
      if (input != kNoValue && !graph.info(input).constant) sources.push_back(input);
    }
  }
  return !sources.empty();
}

}  // namespace sennit
