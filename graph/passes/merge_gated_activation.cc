#include <cmath>

#include "graph/ops/activation.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

namespace {

// The operator that equals x * gate(x); empty if there is none.
std::string_view GatedOperator(const ops::Activation& gate) {
  using Kind = ops::Activation::Kind;
  if (gate.kind == Kind::kSigmoid) return "Swish";
  // Exporters round a sixth in different ways.
  const bool is_sixth = std::abs((gate.alpha * 6) - 1) < 1e-6F;
  return gate.kind == Kind::kHardSigmoid && is_sixth && gate.beta == 0.5F ? "HardSwish" : "";
}

}  // namespace

void MergeGatedActivation(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != "Mul") return;
  for (const size_t side : {0, 1}) {
    const ValueId x = node.inputs[side];
    const Node* producer = rewriter.FusableProducer(node.inputs[1 - side]);
    if (producer == nullptr || producer->input(0) != x) continue;
    const std::optional<ops::Activation> gate = ops::AsActivation(rewriter.graph(), *producer);
    const std::string_view op_type = gate ? GatedOperator(*gate) : "";
    if (!op_type.empty()) return rewriter.Replace(rewriter.Add(op_type, {x}));
  }
}

}  // namespace sennit::passes
