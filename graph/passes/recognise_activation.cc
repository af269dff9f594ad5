#include <cmath>
#include <numbers>

#include "graph/ops/activation.h"
#include "graph/passes/formula.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// An operator that equals x * outer(function(inner(x))).
struct GatedFormula {
  std::string_view op_type;
  Attributes attributes;
  Polynomial::Coefficients outer;
  Polynomial::Coefficients inner;
};

std::optional<GatedFormula> FormulaAround(const Graph& graph, const Node& function) {
  if (function.op_type() == "Erf") {
    return GatedFormula{"Gelu", {}, {0.5, 0.5}, {0, 1 / std::numbers::sqrt2}};
  }
  if (function.op_type() == "Tanh") {
    const double slope = std::sqrt(2 / std::numbers::pi);
    return GatedFormula{
        "Gelu", {{"approximate", "tanh"}}, {0.5, 0.5}, {0, slope, 0, slope * 0.044715}};
  }
  if (ops::AsActivation(graph, function) == ops::Activation{ops::Activation::Kind::kClip, 0, 6}) {
    return GatedFormula{"HardSwish", {}, {0, 1.0 / 6}, {3, 1}};
  }
  return std::nullopt;
}

}  // namespace

void RecogniseActivation(Rewriter& rewriter, const Node& node) {
  const DataType type = rewriter.info(node.outputs[0]).type;
  const Factors factors = Factors::Of(rewriter, node);
  if (factors.values.size() != 2 || !kFloatTypes.contains(type)) return;
  for (const size_t side : {0, 1}) {
    const ValueId x = factors.values[side];
    Polynomial outer = Polynomial::Of(rewriter, factors.values[1 - side]);
    for (double& coefficient : outer.coefficients) coefficient *= factors.number;
    const Node* function = rewriter.FusableProducer(outer.variable);
    if (function == nullptr) continue;
    const std::optional<GatedFormula> formula = FormulaAround(rewriter.graph(), *function);
    if (!formula || !outer.IsNearly(formula->outer, type)) continue;
    const Polynomial inner = Polynomial::Of(rewriter, function->inputs[0]);
    if (inner.variable != x || !inner.IsNearly(formula->inner, type)) continue;
    return rewriter.Replace(rewriter.Add(formula->op_type, {x}, formula->attributes));
  }
}

}  // namespace sennit::passes
