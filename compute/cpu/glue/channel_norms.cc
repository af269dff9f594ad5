#include "compute/cpu/glue/sweeps.h"
#include "compute/lowering/batch_norm.h"
#include "graph/ops/normalisation.h"
#include "graph/passes/rewriter.h"

namespace sennit::cpu {
namespace {

// The window is a sum of shifted slices of the padded squares.
void ExpandLrn(Rewriter& rewriter, ValueId x, const ops::Lrn& op) {
  const auto list = [&](const Ints& values) { return rewriter.Constant(Tensor::Vector(values)); };
  const auto scalar = [&](float value) { return rewriter.Constant(Tensor::Scalar(value)); };
  const ValueId squares = rewriter.Add(
      "Pad",
      {rewriter.Add("Mul", {x, x}), list({(op.size - 1) / 2, op.size / 2}), kNoValue, list({1})});
  std::vector<ValueId> shifted;
  for (int64_t i = 0; i < op.size; ++i) {
    const int64_t end = i + 1 < op.size ? i + 1 - op.size : INT64_MAX;
    shifted.push_back(rewriter.Add("Slice", {squares, list({i}), list({end}), list({1})}));
  }
  ValueId y = rewriter.Add("Sum", std::move(shifted));
  y = rewriter.Add("Mul", {y, scalar(op.alpha / static_cast<float>(op.size))});
  y = rewriter.Add("Pow", {rewriter.Add("Add", {y, scalar(op.bias)}), scalar(-op.beta)});
  rewriter.Replace(rewriter.Add("Mul", {y, x}));
}

void ExpandNarrowLrn(Rewriter& rewriter, const Node& node) {
  // Each channel of the window is a node.
  constexpr int64_t kMaxWindow = 16;
  const auto* lrn = node.as<ops::Lrn>();
  if (lrn == nullptr || lrn->size <= 1 || lrn->size > kMaxWindow) return;
  const TensorInfo& input = rewriter.info(node.inputs[0]);
  if (input.type == DataType::kFloat32 && input.dims && input.dims->size() >= 2) {
    ExpandLrn(rewriter, node.inputs[0], *lrn);
  }
}

}  // namespace

absl::Status ExpandChannelNorms(Graph& graph) {
  SENNIT_RETURN_IF_ERROR(ExpandBatchNorms(graph));
  return Rewrite(graph, ExpandNarrowLrn).status();
}

}  // namespace sennit::cpu
