#include <algorithm>

#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// Exporters repeat axes, shapes and scalars for each node. Weights are not worth comparing.
constexpr size_t kMaxComparedBytes = 1024;
// Several layers of any network. It keeps a sweep linear when every step of an unrolled loop reads
// the same input.
constexpr size_t kMaxSearchedNodes = 2048;

bool IsSmallConstant(const Rewriter& rewriter, ValueId value) {
  const Tensor& constant = rewriter.constant(value);
  return constant && constant.bytes().size() <= kMaxComparedBytes;
}

bool ComputeTheSame(const Rewriter& rewriter, const Node& a, const Node& b) {
  const auto same_input = [&](ValueId x, ValueId y) {
    return x == y || (IsSmallConstant(rewriter, x) && rewriter.constant(x) == rewriter.constant(y));
  };
  return a.schema == b.schema && a.outputs.size() == b.outputs.size() &&
         a.origin.target == b.origin.target && std::ranges::equal(a.inputs, b.inputs, same_input) &&
         a.attributes == b.attributes;
}

}  // namespace

void MergeDuplicates(Rewriter& rewriter, const Node& node) {
  const auto is_read_only_here = [&](ValueId input) {
    return input != kNoValue && rewriter.UseCount(input) == 1 && !IsSmallConstant(rewriter, input);
  };
  if (std::ranges::any_of(node.inputs, is_read_only_here)) return;

  // A twin comes after the producers of the inputs, which keeps the search short.
  const std::deque<Node>& earlier = rewriter.graph().nodes;
  const auto end = earlier.rbegin() + std::min(earlier.size(), kMaxSearchedNodes);
  for (auto twin = earlier.rbegin(); twin != end; ++twin) {
    if (ComputeTheSame(rewriter, node, *twin)) return rewriter.Replace(twin->outputs);
    const auto comes_from_it = [&](ValueId input) { return rewriter.Producer(input) == &*twin; };
    if (std::ranges::any_of(node.inputs, comes_from_it)) return;
  }
}

}  // namespace sennit::passes
