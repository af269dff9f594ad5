#include "compute/cpu/layout/lower.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "compute/cpu/layout/channels_last.h"
#include "graph/ops/axes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/pooling.h"
#include "graph/ops/reduction.h"
#include "graph/passes/rules.h"

namespace sennit::cpu {
namespace {

bool IsImageRank(size_t rank) { return rank == 3 || rank == 4; }

// The channels-last form of each value that needed a Transpose of its own.
using Twins = std::map<ValueId, ValueId>;

// Rewrites one node.
class LayoutRule {
 public:
  LayoutRule(Rewriter& rewriter, const Node& node, Twins& twins)
      : rewriter_(rewriter), node_(node), twins_(twins) {}

  void Apply() {
    if (node_.as<ops::Conv>() != nullptr) return WrapConv();
    if (const auto* pool = node_.as<ops::Pool>()) return WrapPool(*pool);
    if (node_.as<ops::Transpose>() != nullptr) return passes::MergeTransposes(rewriter_, node_);

    rank_ = RankOfChannelsLastInput();
    if (rank_ == 0) return;
    if (IsElementwise()) return SinkThroughElementwise();
    if (const auto* reduce = node_.as<ops::Reduce>()) return SinkThroughReduce(*reduce);
    if (const auto* concat = node_.as<ops::Concat>()) {
      return SinkAlongAxis(concat->axis, node_.inputs.size());
    }
    if (const auto* split = node_.as<ops::Split>()) return SinkAlongAxis(split->axis, 1);
    if (const auto* softmax = node_.as<ops::Softmax>()) {
      if (ops::AxisIndex(softmax->axis, rank_) == 1) SinkAlongAxis(1, 1);
    }
  }

 private:
  // 0 if unknown.
  size_t Rank(ValueId value) const {
    const std::optional<Dims>& dims = rewriter_.info(value).dims;
    return dims ? dims->size() : 0;
  }

  // The channels-last value that `value` is a Transpose of, or `kNoValue`.
  ValueId Peel(ValueId value) const {
    const Node* producer = rewriter_.Producer(value, "Transpose");
    if (producer == nullptr) return kNoValue;
    const Ints& perm = producer->as<ops::Transpose>()->perm;
    const bool fits = IsImageRank(perm.size()) && perm == ToChannelsFirst(perm.size());
    return fits ? producer->inputs[0] : kNoValue;
  }

  // 0 unless some input can be peeled and has the highest rank of all, which must be known.
  size_t RankOfChannelsLastInput() const {
    size_t peeled = 0;
    size_t highest = 0;
    for (const ValueId input : node_.inputs) {
      if (input == kNoValue) continue;
      if (!rewriter_.info(input).dims) return 0;
      highest = std::max(highest, Rank(input));
      if (Peel(input) != kNoValue) peeled = std::max(peeled, Rank(input));
    }
    return peeled == highest ? peeled : 0;
  }

  bool IsElementwise() const {
    return node_.as<ops::Unary>() != nullptr || node_.as<ops::Binary>() != nullptr ||
           node_.as<ops::Clip>() != nullptr || node_.as<ops::Where>() != nullptr ||
           node_.op_type() == "Cast";
  }

  ValueId AddTranspose(ValueId value, const Ints& perm) {
    return rewriter_.Add("Transpose", {value}, {{"perm", perm}});
  }

  // A value of lower rank first gets the leading axes that broadcasting would give it.
  ValueId ChannelsLastForm(ValueId value) {
    if (rewriter_.info(value).dims && Rank(value) < rank_) {
      Ints axes(rank_ - Rank(value));
      std::iota(axes.begin(), axes.end(), 0);
      value = rewriter_.Add("Unsqueeze", {value, rewriter_.Constant(Tensor::Vector(axes))});
    }
    if (const ValueId peeled = Peel(value); peeled != kNoValue) return peeled;
    const auto twin = twins_.find(value);
    if (twin != twins_.end() && rewriter_.Producer(twin->second) != nullptr) return twin->second;
    return twins_[value] = AddTranspose(value, ToChannelsLast(rank_));
  }

  void ReplaceWithChannelsLast(std::vector<ValueId> outputs) {
    for (ValueId& output : outputs) output = AddTranspose(output, ToChannelsFirst(rank_));
    rewriter_.Replace(std::move(outputs));
  }

  void Wrap(const OperatorSchema& schema, const std::vector<size_t>& image_inputs) {
    if (!IsImageRank(rank_) || rewriter_.info(node_.inputs[0]).type != DataType::kFloat32) return;
    Node wrapped = node_;
    wrapped.schema = &schema;
    wrapped.op = std::make_shared<ChannelsLast>(node_.op, image_inputs);
    for (const size_t i : image_inputs) {
      if (node_.input(i) != kNoValue) wrapped.inputs[i] = ChannelsLastForm(node_.inputs[i]);
    }
    ReplaceWithChannelsLast(rewriter_.AddNode(std::move(wrapped)));
  }

  void WrapConv() {
    rank_ =
        std::max(Rank(node_.inputs[ops::Conv::kInput]), Rank(node_.inputs[ops::Conv::kWeights]));
    Wrap(ChannelsLastConvSchema(), {ops::Conv::kInput, ops::Conv::kResidual});
  }

  void WrapPool(const ops::Pool& pool) {
    if (pool.kind == ops::Pool::Kind::kLp || node_.outputs.size() > 1) return;
    rank_ = pool.global ? Rank(node_.inputs[0]) : pool.window.kernel_shape.size() + 2;
    Wrap(ChannelsLastPoolSchema(), {0});
  }

  void SinkThroughElementwise() {
    const bool is_clip = node_.as<ops::Clip>() != nullptr;
    Node moved = node_;
    for (ValueId& input : std::span(moved.inputs).first(is_clip ? 1 : moved.inputs.size())) {
      if (Rank(input) > 0) input = ChannelsLastForm(input);
    }
    ReplaceWithChannelsLast(rewriter_.AddNode(std::move(moved)));
  }

  // For an operator with an "axis" attribute, whose first `image_inputs` inputs are its data.
  void SinkAlongAxis(int64_t axis, size_t image_inputs) {
    std::vector<ValueId> inputs = node_.inputs;
    for (size_t i = 0; i < image_inputs; ++i) inputs[i] = ChannelsLastForm(inputs[i]);
    Attributes attributes = node_.attributes;
    attributes["axis"] = ToChannelsFirst(rank_)[ops::AxisIndex(axis, rank_)];
    ReplaceWithChannelsLast(rewriter_.AddMany(node_.op_type(), std::move(inputs),
                                              std::move(attributes), node_.outputs.size()));
  }

  void SinkThroughReduce(const ops::Reduce& reduce) {
    const Tensor& stated = rewriter_.constant(node_.input(1));
    if (!stated || stated.element_count() == 0) return;
    const std::vector<bool> reduced = reduce.ReducedAxes(rank_, ToVector<int64_t>(stated));
    // Axes that are left must come out in their old order, or be kept and transposed.
    const bool keeps_order =
        reduced[1] || std::find(reduced.begin() + 2, reduced.end(), false) == reduced.end();
    if (!reduce.keep_dims && !keeps_order) return;

    Ints axes;
    for (size_t axis = 0; axis < rank_; ++axis) {
      if (reduced[axis]) axes.push_back(ToChannelsFirst(rank_)[axis]);
    }
    Node moved = node_;
    moved.inputs = {ChannelsLastForm(node_.inputs[0]), rewriter_.Constant(Tensor::Vector(axes))};
    std::vector<ValueId> outputs = rewriter_.AddNode(std::move(moved));
    if (reduce.keep_dims) return ReplaceWithChannelsLast(std::move(outputs));
    rewriter_.Replace(std::move(outputs));
  }

  Rewriter& rewriter_;
  const Node& node_;
  Twins& twins_;
  // Of the node's images.
  size_t rank_ = 0;
};

// A Transpose moves no element if the axes that are not of size 1 keep their order.
void ReplaceTransposeByView(Rewriter& rewriter, const Node& node) {
  static const OperatorSchema kView{
      .name = "cpu.TransposeView", .types = kFixedSizeTypes, .kind = OperatorKind::kView};
  if (node.op_type() != "Transpose") return;
  const TensorInfo& input = rewriter.info(node.inputs[0]);
  if (!input.dims || !kView.types.contains(input.type)) return;
  Ints moved = node.as<ops::Transpose>()->Permutation(input.dims->size());
  std::erase_if(moved, [&](int64_t axis) { return (*input.dims)[axis] == Dim(1); });
  if (!std::is_sorted(moved.begin(), moved.end())) return;
  Node view = node;
  view.schema = &kView;
  rewriter.Replace(rewriter.AddNode(std::move(view)));
}

}  // namespace

absl::Status LowerToChannelsLast(Graph& graph) {
  Twins twins;
  // A node would inherit the names on each Transpose that it cancels, and so those of all the nodes
  // before it. Instead, each new value's producer stands for the node that it was added for.
  const size_t old_values = graph.values.size();
  std::vector<Origin> origins(old_values);
  const auto rule = [&](Rewriter& rewriter, const Node& node) {
    LayoutRule(rewriter, node, twins).Apply();
    origins.resize(graph.values.size(), node.origin);
  };
  SENNIT_RETURN_IF_ERROR(Rewrite(graph, rule).status());
  for (Node& node : graph.nodes) {
    const size_t output = node.outputs[0];
    if (output >= old_values) node.origin = origins[output];
  }
  return Rewrite(graph, ReplaceTransposeByView).status();
}

}  // namespace sennit::cpu
