#include "compute/lowering/layout.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "compute/lowering/channels_last.h"
#include "compute/lowering/origins.h"
#include "compute/lowering/quantised_layout.h"
#include "compute/lowering/shuffle.h"
#include "graph/ops/axes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/pooling.h"
#include "graph/ops/quantised_arithmetic.h"
#include "graph/ops/reduction.h"
#include "graph/ops/resize.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit {
namespace {

// The channels-last form of each value that needed a Transpose of its own.
using Twins = std::map<ValueId, ValueId>;

// Rewrites one node.
class LayoutRule {
 public:
  LayoutRule(Rewriter& rewriter, const Node& node, Twins& twins)
      : rewriter_(rewriter), node_(node), twins_(twins) {}

  void Apply() {
    if (node_.as<ops::Conv>() != nullptr) return WrapConv(ChannelsLastConvSchema());
    if (node_.as<ops::ConvTranspose>() != nullptr) {
      return WrapConv(ChannelsLastConvTransposeSchema());
    }
    if (const auto* pool = node_.as<ops::Pool>()) return WrapPool(*pool);
    if (node_.as<ops::QuantisedConv>() != nullptr) return WrapIntegerConv();
    if (node_.as<ops::Transpose>() != nullptr) return passes::MergeTransposes(rewriter_, node_);

    if (SinkThroughShuffle()) return;

    rank_ = RankOfChannelsLastInput();
    if (rank_ == 0) return;
    if (IsElementwise()) return SinkThroughElementwise();
    if (const auto images = QuantisedImageInputs(rewriter_.graph(), node_); !images.empty()) {
      return SinkThroughQuantised(images);
    }
    if (const auto* reduce = node_.as<ops::Reduce>()) return SinkThroughReduce(*reduce);
    if (const auto* resize = node_.as<ops::Resize>()) return SinkThroughResize(*resize);
    if (const auto* extreme = node_.as<ops::ArgExtreme>()) return SinkThroughArgExtreme(*extreme);
    if (node_.as<ops::Pad>() != nullptr) return SinkWithAxes(ops::Pad::kAxes, rank_);
    if (node_.as<ops::Slice>() != nullptr) return SinkThroughSlice();
    if (node_.op_type() == "Shape") return SinkThroughShape();
    if (node_.schema->kind == OperatorKind::kView) return SinkThroughView();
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

  ValueId Peel(ValueId value) const { return ChannelsLastSource(rewriter_, value); }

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
    if (!IsImageRank(rank_) || !schema.types.contains(rewriter_.info(node_.inputs[0]).type)) return;
    Node wrapped = node_;
    wrapped.schema = &schema;
    wrapped.op = std::make_shared<ChannelsLast>(node_.op, image_inputs);
    for (const size_t i : image_inputs) {
      if (node_.input(i) != kNoValue) wrapped.inputs[i] = ChannelsLastForm(node_.inputs[i]);
    }
    ReplaceWithChannelsLast(rewriter_.AddNode(std::move(wrapped)));
  }

  void WrapConv(const OperatorSchema& schema) {
    rank_ =
        std::max(Rank(node_.inputs[ops::Conv::kInput]), Rank(node_.inputs[ops::Conv::kWeights]));
    Wrap(schema, {ops::Conv::kInput, ops::Conv::kResidual});
  }

  void WrapPool(const ops::Pool& pool) {
    if (pool.kind == ops::Pool::Kind::kLp || node_.outputs.size() > 1) return;
    rank_ = pool.global ? Rank(node_.inputs[0]) : pool.window.kernel_shape.size() + 2;
    const bool has_bytes = ops::kInt8Types.contains(rewriter_.info(node_.inputs[0]).type);
    Wrap(has_bytes ? ChannelsLastBytePoolSchema() : ChannelsLastPoolSchema(), {0});
  }

  void WrapIntegerConv() {
    using enum ops::QuantisedProduct::Input;
    rank_ = std::max(Rank(node_.inputs[kInput]), Rank(node_.inputs[kWeights]));
    if (const auto* schema = ChannelsLastIntegerConvSchema(rewriter_.graph(), node_)) {
      Wrap(*schema, {kInput});
    }
  }

  // Scales and zero points stay as they are.
  void SinkThroughQuantised(const std::vector<size_t>& image_inputs) {
    const auto is_image = [&](size_t i) { return Rank(node_.inputs[i]) == rank_; };
    if (std::ranges::none_of(image_inputs, is_image)) return;
    Node moved = node_;
    for (const size_t i : image_inputs) moved.inputs[i] = ChannelsLastForm(node_.inputs[i]);
    std::vector<ValueId> outputs = rewriter_.AddNode(std::move(moved), node_.outputs.size());
    outputs[0] = AddTranspose(outputs[0], ToChannelsFirst(rank_));
    rewriter_.Replace(std::move(outputs));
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

  // Where `axes` are in the channels-last layout. No axes stand for the first `count`.
  Ints MovedAxes(Ints axes, size_t count) const {
    const Ints places = ToChannelsFirst(rank_);
    if (axes.empty()) return {places.begin(), places.begin() + count};
    for (int64_t& axis : axes) axis = places[ops::AxisIndex(axis, rank_)];
    return axes;
  }

  void SinkThroughResize(const ops::Resize& resize) {
    std::vector<ValueId> inputs = node_.inputs;
    inputs[0] = ChannelsLastForm(inputs[0]);
    Attributes attributes = node_.attributes;
    attributes["axes"] = MovedAxes(resize.axes, rank_);
    ReplaceWithChannelsLast({rewriter_.Add("Resize", std::move(inputs), std::move(attributes))});
  }

  // For an operator with an optional input that says which axes its other lists are about.
  void SinkWithAxes(size_t axes_input, size_t default_count) {
    const std::optional<Ints> axes = passes::ConstantList(rewriter_, node_.input(axes_input));
    if (!axes || Peel(node_.inputs[0]) == kNoValue) return;
    if (axes->empty() && node_.input(axes_input) != kNoValue) return;
    Node moved = node_;
    moved.inputs.resize(std::max(moved.inputs.size(), axes_input + 1), kNoValue);
    moved.inputs[0] = Peel(node_.inputs[0]);
    moved.inputs[axes_input] = rewriter_.Constant(Tensor::Vector(MovedAxes(*axes, default_count)));
    ReplaceWithChannelsLast(rewriter_.AddNode(std::move(moved)));
  }

  void SinkThroughSlice() {
    const std::optional<Shape> starts = rewriter_.info(node_.inputs[ops::Slice::kStarts]).shape();
    if (starts && std::cmp_less_equal(ElementCount(*starts), rank_)) {
      SinkWithAxes(ops::Slice::kAxes, ElementCount(*starts));
    }
  }

  void SinkThroughArgExtreme(const ops::ArgExtreme& extreme) {
    if (extreme.keep_dims) return SinkAlongAxis(extreme.axis, 1);
    if (ops::AxisIndex(extreme.axis, rank_) != 1) return;
    Attributes attributes = node_.attributes;
    attributes["axis"] = int64_t{-1};
    rewriter_.Replace(rewriter_.Add(node_.op_type(), {Peel(node_.inputs[0])}, attributes));
  }

  // Otherwise the Transpose would run only to have its shape read.
  void SinkThroughShape() {
    const auto bound = [&](std::string_view name, int64_t fallback) {
      return Ints{AttributeReader(node_.attributes).Get<int64_t>(name, fallback)};
    };
    const auto rank = static_cast<int64_t>(rank_);
    const ops::Slice::Range range =
        ops::Slice::Ranges({rank}, bound("start", 0), bound("end", rank), {}, {})[0];
    const Ints places = ToChannelsFirst(rank_);
    const Ints wanted(places.begin() + range.start, places.begin() + range.start + range.count);
    const ValueId shape = rewriter_.Add("Shape", {Peel(node_.inputs[0])});
    rewriter_.Replace(rewriter_.Add("Gather", {shape, rewriter_.Constant(Tensor::Vector(wanted))}));
  }

  // A view that only regroups the spatial axes is a view in either layout.
  void SinkThroughView() {
    static const OperatorSchema kView{
        .name = "lowered.View",
        .types = kFixedSizeTypes,
        .inputs = {kData, Optional(DecidesShape(Of(DataType::kInt64)))},
        .kind = OperatorKind::kView};
    const ValueId source = Peel(node_.inputs[0]);
    if (source == kNoValue || !IsImageRank(Rank(node_.outputs[0]))) return;
    const Dims& from = *rewriter_.info(node_.inputs[0]).dims;
    const Dims& to = *rewriter_.info(node_.outputs[0]).dims;
    if (!(from[0] == to[0] && from[1] == to[1])) return;
    rank_ = to.size();
    Node view = node_;
    view.schema = &kView;
    view.op = std::make_shared<ChannelsLast>(node_.op, std::vector<size_t>{0});
    view.inputs[0] = source;
    ReplaceWithChannelsLast(rewriter_.AddNode(std::move(view)));
  }

  bool SinkThroughShuffle() {
    const ValueId shuffled = ShuffleChannelsLast(rewriter_, node_);
    if (shuffled == kNoValue) return false;
    rank_ = Rank(shuffled);
    ReplaceWithChannelsLast({shuffled});
    return true;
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
      .name = "lowered.TransposeView", .types = kFixedSizeTypes, .kind = OperatorKind::kView};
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
  SENNIT_RETURN_IF_ERROR(RewriteKeepingOrigins(graph, [&](Rewriter& rewriter, const Node& node) {
    LayoutRule(rewriter, node, twins).Apply();
  }));
  SENNIT_RETURN_IF_ERROR(RewriteKeepingOrigins(graph, passes::MergeTransposes));
  return Rewrite(graph, ReplaceTransposeByView).status();
}

}  // namespace sennit
