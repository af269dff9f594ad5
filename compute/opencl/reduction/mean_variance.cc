#include "compute/opencl/reduction/kernels.h"
#include "graph/ops/standardisation.h"
#include "graph/passes/rewriter.h"

namespace sennit::opencl::reduction {
namespace {

void ExpandMeanVarianceNorm(Rewriter& rewriter, const Node& node) {
  using Norm = ops::MeanVarianceNormalization;
  const auto* op = node.as<Norm>();
  if (op == nullptr) return;
  const ValueId axes = op->axes.empty() ? kNoValue : rewriter.Constant(Tensor::Vector(op->axes));
  const auto mean = [&](ValueId x) { return rewriter.Add("ReduceMean", {x, axes}); };
  const ValueId centred = rewriter.Add("Sub", {node.inputs[0], mean(node.inputs[0])});
  const ValueId deviation = rewriter.Add("Sqrt", {mean(rewriter.Add("Mul", {centred, centred}))});
  const ValueId epsilon = rewriter.Constant(Tensor::Scalar(static_cast<float>(Norm::kEpsilon)));
  rewriter.Replace(rewriter.Add("Div", {centred, rewriter.Add("Add", {deviation, epsilon})}));
}

}  // namespace

absl::Status ExpandMeanVarianceNorms(Graph& graph) {
  return Rewrite(graph, ExpandMeanVarianceNorm).status();
}

}  // namespace sennit::opencl::reduction
