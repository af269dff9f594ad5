#include <algorithm>
#include <map>

#include "graph/ops/axes.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/reduction.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// Bounds the search from each Transpose, and the depth of its recursion.
constexpr size_t kMaxRegionNodes = 64;

// Whether each axis is reduced, if `node` is a reduction whose axes are known.
std::optional<std::vector<bool>> ReducedAxesOf(const Rewriter& rewriter, const Node& node) {
  const auto* reduce = node.as<ops::Reduce>();
  if (reduce == nullptr) return std::nullopt;
  const std::optional<Dims>& dims = rewriter.info(node.inputs[0]).dims;
  const std::optional<Ints> axes = ConstantList(rewriter, node.input(1));
  if (!dims || !axes) return std::nullopt;
  return reduce->ReducedAxes(dims->size(), *axes);
}

// The nodes between a closing Transpose and the opening ones that it undoes. They can all work in
// the outer layout, and then no Transpose is left.
class TransposedRegion {
 public:
  TransposedRegion(Rewriter& rewriter, const Node& closing, Ints perm)
      : rewriter_(rewriter), closing_(closing), perm_(std::move(perm)) {}

  bool Find() {
    return Visit(closing_.inputs[0]) && has_opening_ &&
           std::ranges::all_of(nodes_, [&](const Node* node) { return MayMove(*node); });
  }

  // After `Find`: the output of the closing Transpose.
  ValueId Write() {
    for (const Node* node : nodes_) {
      const std::vector<ValueId> outputs = Move(*node);
      for (size_t i = 0; i < outputs.size(); ++i) outer_[node->outputs[i]] = outputs[i];
    }
    return Outer(closing_.inputs[0]);
  }

 private:
  // How many leading inputs are in the region's layout; 0 if the node cannot change layout.
  size_t DataInputs(const Node& node) const {
    if (node.as<ops::Binary>() != nullptr || node.as<ops::Where>() != nullptr ||
        node.as<ops::Concat>() != nullptr) {
      return node.inputs.size();
    }
    const bool has_one = node.as<ops::Unary>() != nullptr || node.as<ops::Clip>() != nullptr ||
                         node.op_type() == "Cast" || node.as<ops::Split>() != nullptr ||
                         PadsOf(rewriter_, &node) ||
                         (ReducedAxesOf(rewriter_, node) && node.as<ops::Reduce>()->keep_dims);
    return has_one ? 1 : 0;
  }

  bool IsOpening(ValueId value) const {
    const std::optional<Ints> perm = PermutationOf(rewriter_.graph(), rewriter_.Producer(value));
    return perm && perm->size() == perm_.size() && std::ranges::is_sorted(Permuted(*perm, perm_));
  }

  bool IsOneElement(ValueId value) const {
    const std::optional<Dims>& dims = rewriter_.info(value).dims;
    return dims && Product(*dims) == 1;
  }

  bool Visit(ValueId value) {
    ++reads_[value];
    if (IsOpening(value)) {
      has_opening_ = true;
      return true;
    }
    if (IsOneElement(value)) return true;
    if (const Tensor& constant = rewriter_.constant(value)) {
      // Shared weights would be kept in both layouts. A vector is only reshaped.
      return rewriter_.UseCount(value) == 1 || constant.rank() == 1;
    }
    const Node* node = rewriter_.Producer(value);
    if (node == nullptr || !rewriter_.info(value).has_rank(perm_.size())) return false;
    if (std::ranges::count(nodes_, node) > 0) return true;
    const size_t count = DataInputs(*node);
    if (count == 0 || ++visited_ > kMaxRegionNodes) return false;
    for (size_t i = 0; i < count; ++i) {
      if (!Visit(node->inputs[i])) return false;
    }
    nodes_.push_back(node);
    return true;
  }

  // A node that is read outside the region would run twice. The exception is a Split straight after
  // the opening: each part may have a closing Transpose of its own, and the copies then merge.
  bool MayMove(const Node& node) {
    if (node.origin.target != closing_.origin.target) return false;
    if (node.as<ops::Split>() != nullptr && IsOpening(node.inputs[0])) return true;
    return std::ranges::all_of(
        node.outputs, [&](ValueId output) { return rewriter_.UseCount(output) == reads_[output]; });
  }

  ValueId Outer(ValueId value) {
    if (const auto found = outer_.find(value); found != outer_.end()) return found->second;
    if (IsOpening(value)) return rewriter_.Producer(value)->inputs[0];
    if (IsOneElement(value)) return value;
    const Tensor constant = rewriter_.constant(value);
    Shape shape = constant.shape();
    shape.insert(shape.begin(), perm_.size() - shape.size(), 1);
    const ValueId full = rewriter_.Constant(constant.Reshaped(shape));
    return outer_[value] = rewriter_.Add("Transpose", {full}, {{"perm", perm_}});
  }

  int64_t OuterAxis(int64_t axis) const {
    const auto inner = static_cast<int64_t>(ops::AxisIndex(axis, perm_.size()));
    return std::ranges::find(perm_, inner) - perm_.begin();
  }

  std::vector<ValueId> Move(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& input : std::span(inputs).first(DataInputs(node))) input = Outer(input);
    Attributes attributes = node.attributes;
    if (const auto* concat = node.as<ops::Concat>()) attributes["axis"] = OuterAxis(concat->axis);
    if (const auto* split = node.as<ops::Split>()) attributes["axis"] = OuterAxis(split->axis);
    if (const std::optional<Ints> pads = PadsOf(rewriter_, &node)) {
      Ints moved = Permuted(*pads, perm_);
      for (const int64_t axis : perm_) moved.push_back((*pads)[perm_.size() + axis]);
      inputs = {inputs[0], rewriter_.Constant(Tensor::Vector(moved)), node.input(ops::Pad::kValue)};
    }
    if (node.as<ops::Reduce>() != nullptr && node.input(1) != kNoValue) {
      Ints axes = ToVector<int64_t>(rewriter_.constant(node.inputs[1]));
      for (int64_t& axis : axes) axis = OuterAxis(axis);
      inputs[1] = rewriter_.Constant(Tensor::Vector(axes));
    }
    return rewriter_.AddMany(node.op_type(), std::move(inputs), std::move(attributes),
                             node.outputs.size());
  }

  Rewriter& rewriter_;
  const Node& closing_;
  const Ints perm_;
  // In an order in which they can run.
  std::vector<const Node*> nodes_;
  // By the region's nodes and the closing Transpose.
  std::map<ValueId, int> reads_;
  std::map<ValueId, ValueId> outer_;
  size_t visited_ = 0;
  bool has_opening_ = false;
};

// A reduction undoes the Transpose before it if the axes that it leaves are in their old order.
void SinkIntoReduction(Rewriter& rewriter, const Node& node) {
  const std::optional<std::vector<bool>> reduced = ReducedAxesOf(rewriter, node);
  if (!reduced) return;
  const Node* transpose = rewriter.FusableProducer(node.inputs[0]);
  const std::optional<Ints> perm = PermutationOf(rewriter.graph(), transpose);
  if (!perm) return;
  Ints axes;
  Ints left;
  for (size_t i = 0; i < perm->size(); ++i) ((*reduced)[i] ? axes : left).push_back((*perm)[i]);
  if (axes.empty() || !std::ranges::is_sorted(left)) return;

  std::ranges::sort(axes);
  const ValueId result =
      rewriter.Add(node.op_type(), {transpose->inputs[0], rewriter.Constant(Tensor::Vector(axes))},
                   node.attributes);
  // With its axes kept, what remains of the Transpose moves no element.
  rewriter.Replace(node.as<ops::Reduce>()->keep_dims
                       ? rewriter.Add("Transpose", {result}, {{"perm", *perm}})
                       : result);
}

}  // namespace

void SinkTransposes(Rewriter& rewriter, const Node& node) {
  std::optional<Ints> perm = PermutationOf(rewriter.graph(), &node);
  if (!perm) return SinkIntoReduction(rewriter, node);
  TransposedRegion region(rewriter, node, *std::move(perm));
  if (region.Find()) rewriter.Replace(region.Write());
}

}  // namespace sennit::passes
