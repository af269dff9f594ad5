#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FuseResidual(Rewriter& rewriter, const Node& node) {
  if ((node.op_type() != "Add" && node.op_type() != "Sum") || node.inputs.size() != 2) return;
  if (!SameDims(rewriter.info(node.inputs[0]), rewriter.info(node.inputs[1]))) return;
  for (const size_t side : {0, 1}) {
    std::optional<OpenTail> tail = OpenTail::Find(rewriter, node.inputs[side]);
    if (!tail || tail->residual != kNoValue) continue;
    tail->residual = node.inputs[1 - side];
    return rewriter.Replace(tail->Write(rewriter));
  }
}

}  // namespace sennit::passes
