#include "compute/lowering/casts.h"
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
  const auto cast = [&](ValueId x, DataType type) {
    return rewriter.info(x).type == type ? x : AddCast(rewriter, x, type);
  };
  const ValueId wide = cast(node.inputs[0], DataType::kFloat32);
  const ValueId centred = rewriter.Add("Sub", {wide, mean(wide)});
  const ValueId deviation = rewriter.Add("Sqrt", {mean(rewriter.Add("Mul", {centred, centred}))});
  const ValueId epsilon = rewriter.Constant(Tensor::Scalar(static_cast<float>(Norm::kEpsilon)));
  const ValueId y = rewriter.Add("Div", {centred, rewriter.Add("Add", {deviation, epsilon})});
  rewriter.Replace(cast(y, rewriter.info(node.outputs[0]).type));
}

}  // namespace

absl::Status ExpandMeanVarianceNorms(Graph& graph) {
  return Rewrite(graph, ExpandMeanVarianceNorm).status();
}

}  // namespace sennit::opencl::reduction
