#include "graph/ops/vision/edge.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void ExpandCanny(Rewriter& rewriter, const Node& node) {
  const auto* canny = node.as<vision::Canny>();
  if (canny == nullptr || canny->result != vision::Canny::Result::kEdges) return;
  const ValueId grades = rewriter.Add(vision::kGradeEdges, node.inputs, node.attributes);
  rewriter.Replace(rewriter.Add(vision::kTraceEdges, {grades}));
}

}  // namespace sennit::passes
