#include <algorithm>

#include "compute/cpu/glue/sweeps.h"
#include "graph/ops/normalisation.h"
#include "graph/passes/rewriter.h"

namespace sennit::cpu {
namespace {

// y = x * factor + shift. Both are vectors, which cost next to nothing to compute.
void ExpandBatchNorm(Rewriter& rewriter, const Node& node, float epsilon, size_t rank) {
  using enum ops::BatchNormalization::Input;
  const std::vector<ValueId>& in = node.inputs;
  const ValueId variance =
      rewriter.Add("Add", {in[kVariance], rewriter.Constant(Tensor::Scalar(epsilon))});
  const ValueId factor = rewriter.Add("Div", {in[kScale], rewriter.Add("Sqrt", {variance})});
  const ValueId shift = rewriter.Add("Sub", {in[kBias], rewriter.Add("Mul", {in[kMean], factor})});
  const auto along_channels = [&](ValueId vector) {
    Ints target(rank - 1, 1);
    target[0] = -1;
    return rewriter.Add("Reshape", {vector, rewriter.Constant(Tensor::Vector(target))});
  };
  const ValueId scaled = rewriter.Add("Mul", {in[kInput], along_channels(factor)});
  rewriter.Replace(rewriter.Add("Add", {scaled, along_channels(shift)}));
}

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

void ExpandChannelNorm(Rewriter& rewriter, const Node& node) {
  // Each channel of the window is a node.
  constexpr int64_t kMaxWindow = 16;
  const auto* norm = node.as<ops::BatchNormalization>();
  const auto* lrn = node.as<ops::Lrn>();
  if (norm == nullptr && lrn == nullptr) return;
  const auto is_float = [&](ValueId v) { return rewriter.info(v).type == DataType::kFloat32; };
  const std::optional<Dims>& dims = rewriter.info(node.inputs[0]).dims;
  if (!dims || dims->size() < 2 || !std::ranges::all_of(node.inputs, is_float)) return;
  if (lrn != nullptr) {
    if (lrn->size > 1 && lrn->size <= kMaxWindow) ExpandLrn(rewriter, node.inputs[0], *lrn);
    return;
  }
  // Only the operator's own rule refuses parameters of the wrong length, so it must have seen them.
  const auto fits = [&](ValueId v) { return rewriter.info(v).dims == Dims{(*dims)[1]}; };
  if (!norm->training && node.outputs.size() == 1 && (*dims)[1] != 0 &&
      std::all_of(node.inputs.begin() + 1, node.inputs.end(), fits)) {
    ExpandBatchNorm(rewriter, node, norm->epsilon, dims->size());
  }
}

}  // namespace

absl::Status ExpandChannelNorms(Graph& graph) { return Rewrite(graph, ExpandChannelNorm).status(); }

}  // namespace sennit::cpu
