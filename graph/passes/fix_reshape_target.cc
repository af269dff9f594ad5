#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FixReshapeTarget(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != "Reshape" || rewriter.constant(node.inputs[1])) return;
  const ValueId input = node.inputs[0];
  if (const std::optional<Ints> target = ConstantTarget(rewriter.graph(), input, node)) {
    rewriter.Replace(rewriter.Add("Reshape", {input, rewriter.Constant(Tensor::Vector(*target))}));
  }
}

}  // namespace sennit::passes
