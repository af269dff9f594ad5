#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FoldChannelArithmetic(Rewriter& rewriter, const Node& node) {
  const bool is_scale = node.op_type() == "Mul";
  if (!is_scale && node.op_type() != "Add") return;
  for (const size_t side : {0, 1}) {
    const auto conv = ConstantConvolution::Find(rewriter, node.inputs[side]);
    if (!conv) continue;
    const auto numbers =
        PerChannel(rewriter.constant(node.inputs[1 - side]), conv->rank(), 1, conv->channels());
    if (!numbers) continue;
    return is_scale ? conv->Absorb(rewriter, *numbers, {}) : conv->Absorb(rewriter, {}, *numbers);
  }
}

}  // namespace sennit::passes
