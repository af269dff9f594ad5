#include <algorithm>

#include "graph/ops/matmul.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FuseMatMulTranspose(Rewriter& rewriter, const Node& node) {
  const auto* matmul = node.as<ops::MatMul>();
  if (matmul == nullptr || !kFloatTypes.contains(rewriter.info(node.outputs[0]).type)) return;
  const Node* transpose = rewriter.FusableProducer(node.inputs[ops::MatMul::kB]);
  std::optional<Ints> perm = PermutationOf(rewriter.graph(), transpose);
  if (!perm || perm->size() < 2) return;
  std::iter_swap(perm->end() - 2, perm->end() - 1);
  if (!std::ranges::is_sorted(*perm)) return;

  std::vector<ValueId> inputs = node.inputs;
  inputs[ops::MatMul::kB] = transpose->inputs[0];
  Attributes attributes = node.attributes;
  attributes["transB"] = int64_t{matmul->transpose_b ? 0 : 1};
  rewriter.Replace(rewriter.Add(ops::kFusedMatMul, std::move(inputs), std::move(attributes)));
}

}  // namespace sennit::passes
