#include "graph/ops/quantised_arithmetic.h"
#include "graph/passes/quantised_patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void QuantiseAdd(Rewriter& rewriter, const Node& node) {
  const std::optional<QuantisedResult> result = QuantisedResult::Find(rewriter, node);
  if (!result || result->producer->op_type() != "Add") return;
  const auto a = Quantisation::Behind(rewriter, result->producer->inputs[0]);
  const auto b = Quantisation::Behind(rewriter, result->producer->inputs[1]);
  const Quantisation& y = result->output;
  const auto fits = [&](const std::optional<Quantisation>& term) {
    return term && term->is_per_tensor() && term->type == y.type;
  };
  if (!fits(a) || !fits(b)) return;
  Attributes attributes;
  result->WriteBounds(attributes);
  rewriter.Replace(
      rewriter.Add(ops::kQuantisedAdd,
                   {a->input(), a->scale(), a->ZeroPoint(rewriter), b->input(), b->scale(),
                    b->ZeroPoint(rewriter), y.scale(), y.ZeroPoint(rewriter)},
                   std::move(attributes)));
}

}  // namespace sennit::passes
