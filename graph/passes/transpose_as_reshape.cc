#include <algorithm>

#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void TransposeAsReshape(Rewriter& rewriter, const Node& node) {
  std::optional<Ints> moved = PermutationOf(rewriter.graph(), &node);
  if (!moved) return;
  const ValueId input = node.inputs[0];
  std::erase_if(*moved, [&](int64_t axis) { return (*rewriter.info(input).dims)[axis] == 1; });
  if (!std::ranges::is_sorted(*moved)) return;
  if (const std::optional<Ints> target = ConstantTarget(rewriter.graph(), input, node)) {
    rewriter.Replace(rewriter.Add("Reshape", {input, rewriter.Constant(Tensor::Vector(*target))}));
  }
}

}  // namespace sennit::passes
