#include "graph/ops/matmul.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FuseMatMulBias(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != "Add") return;
  for (const size_t side : {0, 1}) {
    std::optional<OpenTail> product = OpenTail::Find(rewriter, node.inputs[side]);
    if (!product || product->op_type != ops::kFusedMatMul || product->bias != kNoValue) continue;
    // After a product with a vector, the last axis holds rows rather than columns.
    const std::optional<Dims>& dims = rewriter.info(node.inputs[side]).dims;
    if (!dims || rewriter.info(product->weights).has_rank(1) || !dims->back().is_number()) continue;

    const ValueId addend = node.inputs[1 - side];
    const int64_t columns = dims->back().number();
    const auto numbers =
        PerChannel(rewriter.constant(addend), dims->size(), dims->size() - 1, columns);
    if (!numbers) continue;
    const Tensor bias = FiniteTensor(rewriter.info(addend).type, {columns}, *numbers);
    if (!bias) continue;
    product->bias = rewriter.Constant(bias, rewriter.graph().values[addend].name);
    return rewriter.Replace(product->Write(rewriter));
  }
}

}  // namespace sennit::passes
