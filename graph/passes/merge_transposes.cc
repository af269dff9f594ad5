#include <algorithm>

#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

void MergeTransposes(Rewriter& rewriter, const Node& node) {
  const std::optional<Ints> second = PermutationOf(rewriter.graph(), &node);
  if (!second) return;
  const Node* producer = rewriter.Producer(node.inputs[0]);
  const std::optional<Ints> first = PermutationOf(rewriter.graph(), producer);
  if (!first) return;
  const Ints perm = Permuted(*first, *second);
  const ValueId source = producer->inputs[0];
  rewriter.Replace(std::ranges::is_sorted(perm)
                       ? source
                       : rewriter.Add("Transpose", {source}, {{"perm", perm}}));
}

}  // namespace sennit::passes
