#include "graph/ops/activation.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void FuseActivation(Rewriter& rewriter, const Node& node) {
  const std::optional<ops::Activation> activation = ops::AsActivation(rewriter.graph(), node);
  if (!activation) return;
  std::optional<OpenTail> tail = OpenTail::Find(rewriter, node.inputs[0]);
  if (!tail) return;
  activation->Write(tail->attributes);
  rewriter.Replace(tail->Write(rewriter));
}

}  // namespace sennit::passes
