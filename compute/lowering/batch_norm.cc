#include "compute/lowering/batch_norm.h"

#include <algorithm>

#include "compute/reference/reference_backend.h"
#include "graph/ops/normalisation.h"
#include "graph/passes/rewriter.h"

namespace sennit {
namespace {

// Adds a node, or its result if that is constant.
ValueId AddFolded(Rewriter& rewriter, std::string_view op_type, const std::vector<ValueId>& inputs,
                  Attributes attributes = {}) {
  const ValueId output = rewriter.Add(op_type, inputs, std::move(attributes));
  std::vector<Tensor> operands;
  for (const ValueId input : inputs) {
    operands.push_back(rewriter.constant(input));
    if (!operands.back() || !rewriter.status().ok()) return output;
  }
  const auto results = reference::Evaluate(*rewriter.Producer(output), operands);
  return results.ok() ? rewriter.Constant(results->front()) : output;
}

ValueId CastFolded(Rewriter& rewriter, ValueId value, DataType type) {
  if (rewriter.info(value).type == type) return value;
  return AddFolded(rewriter, "Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

// y = x * factor + shift, which are vectors.
void ExpandBatchNorm(Rewriter& rewriter, const Node& node) {
  if (!IsPlainBatchNorm(rewriter.graph(), node)) return;

  using enum ops::BatchNormalization::Input;
  std::vector<ValueId> in = node.inputs;
  for (ValueId& input : in) input = CastFolded(rewriter, input, DataType::kFloat32);
  const float epsilon = node.as<ops::BatchNormalization>()->epsilon;
  const auto add = [&](std::string_view op_type, const std::vector<ValueId>& inputs) {
    return AddFolded(rewriter, op_type, inputs);
  };
  const ValueId variance = add("Add", {in[kVariance], rewriter.Constant(Tensor::Scalar(epsilon))});
  const ValueId factor = add("Div", {in[kScale], add("Sqrt", {variance})});
  const ValueId shift = add("Sub", {in[kBias], add("Mul", {in[kMean], factor})});
  const auto along_channels = [&](ValueId vector) {
    Ints target(rewriter.info(in[kInput]).dims->size() - 1, 1);
    target[0] = -1;
    return rewriter.Add("Reshape", {vector, rewriter.Constant(Tensor::Vector(target))});
  };
  const ValueId scaled = rewriter.Add("Mul", {in[kInput], along_channels(factor)});
  const ValueId shifted = rewriter.Add("Add", {scaled, along_channels(shift)});
  rewriter.Replace(CastFolded(rewriter, shifted, rewriter.info(node.outputs[0]).type));
}

}  // namespace

bool IsPlainBatchNorm(const Graph& graph, const Node& node) {
  const auto* norm = node.as<ops::BatchNormalization>();
  if (norm == nullptr || norm->training || node.outputs.size() != 1) return false;
  const std::optional<Dims>& dims = graph.info(node.inputs[0]).dims;
  if (!dims || dims->size() < 2 || (*dims)[1] == 0) return false;
  // Only the operator's own rule refuses parameters of the wrong length, so it must have seen them.
  const auto fits = [&](ValueId v) { return graph.info(v).dims == Dims{(*dims)[1]}; };
  const auto is_double = [&](ValueId v) { return graph.info(v).type == DataType::kFloat64; };
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), fits) &&
         std::ranges::none_of(node.inputs, is_double);
}

absl::Status ExpandBatchNorms(Graph& graph) { return Rewrite(graph, ExpandBatchNorm).status(); }

}  // namespace sennit
