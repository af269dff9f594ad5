#include "graph/passes/quantised_patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void CancelQuantise(Rewriter& rewriter, const Node& node) {
  const auto after = Quantisation::OfQuantize(rewriter, node);
  // FP32 cannot tell all INT32 values apart.
  if (!after || after->type == DataType::kInt32) return;
  const auto before = Quantisation::Behind(rewriter, after->input());
  if (before && before->Matches(*after)) rewriter.Replace(before->input());
}

}  // namespace sennit::passes
