#include "graph/ops/matmul.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

namespace {

// Makes beta * C the bias or the residual, if it can be either.
bool PlaceAddend(Rewriter& rewriter, ValueId addend, float beta, const TensorInfo& output,
                 OpenTail& product) {
  const TensorInfo& info = rewriter.info(addend);
  const Dim columns = output.dims->back();
  if (beta == 1 && info.dims == Dims{columns}) {
    product.bias = addend;
    return true;
  }
  if (auto bias =
          columns.is_number() ? PerChannel(info.constant, 2, 1, columns.number()) : std::nullopt) {
    for (double& number : *bias) number *= beta;
    const Tensor scaled = FiniteTensor(output.type, {columns.number()}, *bias);
    if (!scaled) return false;
    product.bias = rewriter.Constant(scaled, rewriter.graph().values[addend].name);
    return true;
  }
  product.residual = addend;
  return beta == 1 && SameDims(info, output);
}

}  // namespace

void ConvertGemm(Rewriter& rewriter, const Node& node) {
  const auto* gemm = node.as<ops::Gemm>();
  if (gemm == nullptr || gemm->transpose_a) return;
  const TensorInfo& output = rewriter.info(node.outputs[0]);
  if (!output.dims || !kFloatTypes.contains(output.type)) return;

  OpenTail product{
      .op_type = ops::kFusedMatMul, .input = node.inputs[0], .weights = node.inputs[1]};
  if (gemm->transpose_b) product.attributes["transB"] = int64_t{1};
  if (gemm->alpha != 1) product.attributes["alpha"] = gemm->alpha;
  const ValueId addend = node.input(2);
  if (addend != kNoValue && !PlaceAddend(rewriter, addend, gemm->beta, output, product)) return;
  rewriter.Replace(product.Write(rewriter));
}

}  // namespace sennit::passes
