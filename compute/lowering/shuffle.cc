#include "compute/lowering/shuffle.h"

#include <algorithm>
#include <numeric>

#include "compute/lowering/channels_last.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"
#include "graph/passes/patterns.h"

namespace sennit {
namespace {

// Bounds the search from each node.
constexpr size_t kMaxShuffleNodes = 6;

bool MayShuffle(const Node& node) {
  return node.schema->kind == OperatorKind::kView || node.op_type() == "Transpose" ||
         node.op_type() == "Gather";
}

// Replays nodes on a channels-last image. The original tensors are [batch, factors..., pixels...],
// where the factors make up the channels, and the copies are [batch, pixels..., factors...].
// Factors of 1 do not count, and a Transpose waits until something needs its order.
class ShuffleReplay {
 public:
  ShuffleReplay(Rewriter& rewriter, ValueId image)
      : rewriter_(rewriter), image_(*rewriter.info(image).dims), value_(image) {}

  // False if the node does more than move channels.
  bool Follow(const Node& node) {
    const std::optional<Ints> from = FactorAxes(node.inputs[0]);
    const std::optional<Ints> to = FactorAxes(node.outputs[0]);
    if (!from || !to) return false;
    if (node.op_type() == "Gather") return Pick(node, *from);
    if (node.op_type() == "Transpose") return Reorder(node, *from, *to);
    Ints extents;
    for (const int64_t axis : *to) extents.push_back(DimsOf(node.outputs[0])[axis].number());
    Regroup(extents);
    return true;
  }

  ValueId Finish(int64_t channels) {
    Regroup({channels});
    return value_;
  }

 private:
  const Dims& DimsOf(ValueId value) const { return *rewriter_.info(value).dims; }
  int64_t leading() const { return std::ssize(image_) - 1; }

  // The axes of an original tensor that are factors, if it has the form above.
  std::optional<Ints> FactorAxes(ValueId value) const {
    if (!rewriter_.info(value).dims) return std::nullopt;
    const std::span<const Dim> dims = DimsOf(value);
    const size_t first = image_[0] == 1 ? 0 : 1;
    if (dims.size() < first || (first == 1 && dims[0] != image_[0])) return std::nullopt;
    const Dim pixels = Product(std::span(image_).subspan(1, image_.size() - 2));
    Ints axes;
    for (size_t axis = first; Product(dims.subspan(axis)) != pixels; ++axis) {
      if (axis == dims.size() || !dims[axis].is_number() || dims[axis] == 0) return std::nullopt;
      if (dims[axis] != 1) axes.push_back(static_cast<int64_t>(axis));
    }
    return axes;
  }

  bool Reorder(const Node& node, const Ints& from, const Ints& to) {
    const Dims& dims = DimsOf(node.inputs[0]);
    const Ints perm = node.as<ops::Transpose>()->Permutation(dims.size());
    if (from.size() != order_.size() || to.size() != from.size()) return false;
    // The factors trade places among themselves, and the other axes keep their order.
    Ints others = perm;
    std::erase_if(others,
                  [&](int64_t a) { return dims[a] == 1 || std::ranges::count(from, a) > 0; });
    if (!std::ranges::is_sorted(others)) return false;
    Ints order;
    for (const int64_t axis : to) {
      const auto factor = std::ranges::find(from, perm[axis]);
      if (factor == from.end()) return false;
      order.push_back(order_[factor - from.begin()]);
    }
    order_ = std::move(order);
    return true;
  }

  bool Pick(const Node& node, const Ints& from) {
    const auto axis = ops::AxisIndex(node.as<ops::Gather>()->axis, DimsOf(node.inputs[0]).size());
    const auto factor = std::ranges::find(from, static_cast<int64_t>(axis));
    if (factor == from.end() || from.size() != order_.size() ||
        !rewriter_.info(node.inputs[1]).has_rank(0)) {
      return false;
    }
    const auto place = order_.begin() + (factor - from.begin());
    const int64_t picked = *place;
    value_ = rewriter_.Add("Gather", {value_, node.inputs[1]}, {{"axis", leading() + picked}});
    order_.erase(place);
    for (int64_t& later : order_) later -= later > picked ? 1 : 0;
    return true;
  }

  void Regroup(const Ints& extents) {
    const auto is_extent = [&](int64_t factor, int64_t extent) {
      return DimsOf(value_)[leading() + factor] == extent;
    };
    if (std::ranges::equal(order_, extents, is_extent)) return;
    if (!std::ranges::is_sorted(order_)) {
      Ints perm(leading());
      std::iota(perm.begin(), perm.end(), 0);
      for (const int64_t factor : order_) perm.push_back(leading() + factor);
      value_ = rewriter_.Add("Transpose", {value_}, {{"perm", perm}});
    }
    // A zero keeps an extent.
    Ints target(leading(), 0);
    target.insert(target.end(), extents.begin(), extents.end());
    value_ = rewriter_.Add("Reshape", {value_, rewriter_.Constant(Tensor::Vector(target))});
    order_.resize(extents.size());
    std::iota(order_.begin(), order_.end(), 0);
  }

  Rewriter& rewriter_;
  const Dims image_;
  ValueId value_;
  // For each factor of the original, its place among those of `value_`.
  Ints order_ = {0};
};

}  // namespace

ValueId ChannelsLastSource(const Rewriter& rewriter, ValueId value) {
  const Node* producer = rewriter.Producer(value, "Transpose");
  if (producer == nullptr) return kNoValue;
  const Ints& perm = producer->as<ops::Transpose>()->perm;
  const bool fits = IsImageRank(perm.size()) && perm == ToChannelsFirst(perm.size());
  return fits ? producer->inputs[0] : kNoValue;
}

ValueId ShuffleChannelsLast(Rewriter& rewriter, const Node& node) {
  std::vector<const Node*> run;
  ValueId image = kNoValue;
  for (const Node* at = &node; image == kNoValue; at = rewriter.Producer(at->inputs[0])) {
    if (at == nullptr || !MayShuffle(*at) || run.size() == kMaxShuffleNodes) return kNoValue;
    run.insert(run.begin(), at);
    image = ChannelsLastSource(rewriter, at->inputs[0]);
  }
  const std::optional<Dims>& from = rewriter.info(run[0]->inputs[0]).dims;
  const std::optional<Dims>& to = rewriter.info(node.outputs[0]).dims;
  if (run.size() == 1 || !from || !to || to->size() != from->size()) return kNoValue;
  Dims kept = *from;
  kept[1] = (*to)[1];
  if (kept != *to || !kept[1].is_number() || (*from)[1] == 1) return kNoValue;

  ShuffleReplay replay(rewriter, image);
  const bool followed = std::ranges::all_of(run, [&](const Node* n) { return replay.Follow(*n); });
  return followed ? replay.Finish(kept[1].number()) : kNoValue;
}

}  // namespace sennit
