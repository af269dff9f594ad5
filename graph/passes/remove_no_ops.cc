#include <algorithm>

#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// An equal shape is not enough: a Transpose may swap equal axes, a Slice may run backwards, and a
// Pad may crop at one end what it adds at the other.
bool ReturnsItsInput(const Rewriter& rewriter, const Node& node) {
  const TensorInfo& input = rewriter.info(node.inputs[0]);
  const TensorInfo& output = rewriter.info(node.outputs[0]);
  if (node.as<ops::Cast>() != nullptr) return input.type == output.type;
  if (!SameDims(input, output)) return false;

  if (const std::optional<Ints> perm = PermutationOf(rewriter.graph(), &node)) {
    return std::ranges::is_sorted(*perm);
  }
  if (node.as<ops::Slice>() != nullptr) {
    const std::optional<Ints> steps = ConstantList(rewriter, node.input(ops::Slice::kSteps));
    return steps && std::ranges::all_of(*steps, [](int64_t step) { return step > 0; });
  }
  if (const std::optional<Ints> pads = PadsOf(rewriter, &node)) {
    return std::ranges::all_of(*pads, [](int64_t pad) { return pad == 0; });
  }
  if (node.as<ops::Concat>() != nullptr) return node.inputs.size() == 1;
  return node.as<ops::Expand>() != nullptr || node.as<ops::Split>() != nullptr;
}

}  // namespace

void RemoveNoOps(Rewriter& rewriter, const Node& node) {
  if (node.input(0) == kNoValue || node.outputs.size() != 1) return;
  if (ReturnsItsInput(rewriter, node)) rewriter.Replace(node.inputs[0]);
}

}  // namespace sennit::passes
