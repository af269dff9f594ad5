#include <algorithm>

#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// Enough to widen FP16 weights, but not to turn INT8 weights into floats or to spell out a large
// Expand or ConstantOfShape.
constexpr size_t kMaxFoldGrowth = 2;
constexpr size_t kFoldAllowanceBytes = size_t{64} << 10;

bool MayEvaluate(const Node& node) {
  // Quantised weights stay small, and stay recognisable.
  if (node.op_type().ends_with("DequantizeLinear")) return false;
  return std::none_of(node.attributes.begin(), node.attributes.end(), [](const auto& attribute) {
    return std::holds_alternative<Subgraph>(attribute.second);
  });
}

size_t TotalBytes(const std::vector<Tensor>& tensors) {
  size_t total = 0;
  for (const Tensor& tensor : tensors) total += tensor.bytes().size();
  return total;
}

// Outputs whose shapes depend on data count as empty.
size_t InferredOutputBytes(const Graph& graph, const Node& node) {
  size_t total = 0;
  for (const ValueId output : node.outputs) {
    const TensorInfo& info = graph.info(output);
    if (const auto shape = info.shape()) total += ElementCount(*shape) * ElementSize(info.type);
  }
  return total;
}

// Empty if the node is left for run time.
std::vector<Tensor> FoldedOutputs(const Rewriter& rewriter, const Node& node,
                                  const Evaluator& evaluator) {
  const TensorInfo& first_output = rewriter.info(node.outputs[0]);
  if (Tensor known = first_output.CarriedTensor(); known && node.outputs.size() == 1) {
    return {std::move(known)};
  }
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) {
    inputs.push_back(rewriter.constant(input));
    if (input != kNoValue && !inputs.back()) return {};
  }
  if (node.schema->kind == OperatorKind::kView && first_output.shape()) {
    return {inputs[0].Reshaped(*first_output.shape())};
  }
  const size_t limit = kMaxFoldGrowth * TotalBytes(inputs) + kFoldAllowanceBytes;
  if (!MayEvaluate(node) || InferredOutputBytes(rewriter.graph(), node) > limit) return {};
  // A failure may lie in a branch that never runs, so it is not the model's failure yet.
  absl::StatusOr<std::vector<Tensor>> outputs = evaluator.Evaluate(node, inputs);
  if (!outputs.ok() || TotalBytes(*outputs) > limit) return {};
  return *std::move(outputs);
}

}  // namespace

void FoldConstants(Rewriter& rewriter, const Node& node, const Evaluator& evaluator) {
  std::vector<Tensor> outputs = FoldedOutputs(rewriter, node, evaluator);
  if (outputs.empty()) return;
  std::vector<ValueId> constants;
  for (size_t i = 0; i < outputs.size(); ++i) {
    constants.push_back(
        rewriter.Constant(std::move(outputs[i]), rewriter.graph().values[node.outputs[i]].name));
  }
  rewriter.Replace(std::move(constants));
}

}  // namespace sennit::passes
