#include "graph/ops/matmul.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void UnflattenMatMul(Rewriter& rewriter, const Node& node) {
  if (node.schema->kind != OperatorKind::kView) return;
  std::optional<OpenTail> product = OpenTail::Find(rewriter, node.inputs[0]);
  if (!product || product->op_type != ops::kFusedMatMul || product->residual != kNoValue ||
      !rewriter.info(product->weights).has_rank(2)) {
    return;
  }
  const Node* flatten = rewriter.Producer(product->input);
  if (flatten == nullptr || flatten->schema->kind != OperatorKind::kView) return;
  const std::optional<Dims>& rows = rewriter.info(flatten->inputs[0]).dims;
  const std::optional<Dims>& flat = rewriter.info(product->input).dims;
  if (!rows || !flat || rows->empty() || rows->back() != flat->back()) return;

  Dims direct = *rows;
  direct.back() = rewriter.info(node.inputs[0]).dims->back();
  if (rewriter.info(node.outputs[0]).dims != direct) return;
  product->input = flatten->inputs[0];
  rewriter.Replace(product->Write(rewriter));
}

}  // namespace sennit::passes
