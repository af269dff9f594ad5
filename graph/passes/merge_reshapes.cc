#include <algorithm>

#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {

namespace {

bool IsView(const Node* node) {
  return node != nullptr && node->schema->kind == OperatorKind::kView;
}

// A Reshape that copies no extent from its input, and so may take any with the same elements.
bool IgnoresInputShape(const Rewriter& rewriter, const Node& view) {
  if (view.op_type() != "Reshape") return false;
  if (AttributeReader(view.attributes).Flag("allowzero")) return true;
  const Tensor& target = rewriter.constant(view.inputs[1]);
  if (!target) return false;
  const Ints extents = ToVector<int64_t>(target);
  return std::find(extents.begin(), extents.end(), 0) == extents.end();
}

}  // namespace

void MergeReshapes(Rewriter& rewriter, const Node& node) {
  if (!IsView(&node)) return;
  const TensorInfo& output = rewriter.info(node.outputs[0]);
  const ValueId input = node.inputs[0];
  const Node* first = rewriter.Producer(input);
  if (!IsView(first)) {
    if (SameDims(rewriter.info(input), output)) rewriter.Replace(input);
    return;
  }
  const ValueId source = first->inputs[0];
  if (SameDims(rewriter.info(source), output)) return rewriter.Replace(source);
  if (rewriter.FusableProducer(input) == nullptr) return;

  if (const std::optional<Ints> target = ConstantTarget(rewriter.graph(), source, node)) {
    rewriter.Replace(rewriter.Add("Reshape", {source, rewriter.Constant(Tensor::Vector(*target))}));
  } else if (IgnoresInputShape(rewriter, node)) {
    rewriter.Replace(rewriter.Add("Reshape", {source, node.inputs[1]}, node.attributes));
  }
}

}  // namespace sennit::passes
