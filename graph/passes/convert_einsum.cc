#include <algorithm>

#include "graph/ops/linear_algebra.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

using Labels = ops::Einsum::Term;

struct LabelledValue {
  bool has(char label) const { return labels.find(label) != Labels::npos; }

  ValueId value;
  Labels labels;
};

ValueId InLabelOrder(Rewriter& rewriter, const LabelledValue& operand, const Labels& order) {
  if (operand.labels == order) return operand.value;
  Ints perm;
  for (const char label : order) perm.push_back(static_cast<int64_t>(operand.labels.find(label)));
  return rewriter.Add("Transpose", {operand.value}, {{"perm", perm}});
}

// The extents of some axes, as a list. Other passes fold this arithmetic where they can.
ValueId ExtentList(Rewriter& rewriter, const LabelledValue& operand, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(operand.labels.find(label)));
  return rewriter.Add(
      "Gather", {rewriter.Add("Shape", {operand.value}), rewriter.Constant(Tensor::Vector(axes))});
}

ValueId JointExtent(Rewriter& rewriter, const LabelledValue& operand, const Labels& labels) {
  ValueId product = rewriter.Constant(Tensor::Vector<int64_t>({1}));
  for (const char label : labels) {
    product = rewriter.Add("Mul", {product, ExtentList(rewriter, operand, {label})});
  }
  return product;
}

ValueId ReshapeToLists(Rewriter& rewriter, ValueId value, std::vector<ValueId> lists) {
  const ValueId target = rewriter.Add("Concat", std::move(lists), {{"axis", int64_t{0}}});
  return rewriter.Add("Reshape", {value, target}, {{"allowzero", int64_t{1}}});
}

// The operand as [batch..., rows, columns].
ValueId AsMatrixStack(Rewriter& rewriter, const LabelledValue& operand, const Labels& batch,
                      const Labels& rows, const Labels& columns) {
  const ValueId ordered = InLabelOrder(rewriter, operand, batch + rows + columns);
  if (rows.size() == 1 && columns.size() == 1) return ordered;
  return ReshapeToLists(rewriter, ordered,
                        {ExtentList(rewriter, operand, batch), JointExtent(rewriter, operand, rows),
                         JointExtent(rewriter, operand, columns)});
}

// The summed labels, if each is in both operands with provably one extent, and no label repeats.
std::optional<Labels> ContractedLabels(const LabelledValue& a, const LabelledValue& b,
                                       const std::vector<Dims>& dims, const Labels& output) {
  Labels contracted;
  for (const LabelledValue* operand : {&a, &b}) {
    for (const char label : operand->labels) {
      if (std::ranges::count(operand->labels, label) > 1) return std::nullopt;
      if (output.find(label) != Labels::npos) continue;
      if (!a.has(label) || !b.has(label) ||
          dims[0][a.labels.find(label)] != dims[1][b.labels.find(label)]) {
        return std::nullopt;
      }
      if (operand == &a) contracted += label;
    }
  }
  return contracted;
}

}  // namespace

void ConvertEinsum(Rewriter& rewriter, const Node& node) {
  const auto* einsum = node.as<ops::Einsum>();
  if (einsum == nullptr || node.inputs.size() != 2) return;
  const TensorInfo& output = rewriter.info(node.outputs[0]);
  if (!output.dims || output.dims->size() + 2 > kMaxRank || !kFloatTypes.contains(output.type)) {
    return;
  }
  const std::vector<Dims> dims = {*rewriter.info(node.inputs[0]).dims,
                                  *rewriter.info(node.inputs[1]).dims};
  const ops::Einsum::Binding binding = einsum->Bind(dims).value();
  const LabelledValue a{node.inputs[0], binding.inputs[0]};
  const LabelledValue b{node.inputs[1], binding.inputs[1]};
  const std::optional<Labels> depth = ContractedLabels(a, b, dims, binding.output);
  if (!depth) return;

  Labels batch;
  Labels rows;
  Labels columns;
  for (const char label : binding.output) {
    Labels& free = a.has(label) ? rows : columns;
    (a.has(label) && b.has(label) ? batch : free) += label;
  }
  LabelledValue product{
      rewriter.Add("MatMul", {AsMatrixStack(rewriter, a, batch, rows, *depth),
                              AsMatrixStack(rewriter, b, batch, *depth, columns)}),
      batch + rows + columns};
  if (rows.size() != 1 || columns.size() != 1) {
    product.value =
        ReshapeToLists(rewriter, product.value,
                       {ExtentList(rewriter, product, batch), ExtentList(rewriter, a, rows),
                        ExtentList(rewriter, b, columns)});
  }
  rewriter.Replace(InLabelOrder(rewriter, product, binding.output));
}

}  // namespace sennit::passes
