// Operators that move elements about, or give them another shape.
#include <algorithm>
#include <array>
#include <bit>

#include "graph/batching/rules.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"
#include "graph/ops/resize.h"

namespace sennit::batching {
namespace {

// The one position at which an input lists a multiple of the batch size.
std::optional<size_t> SizePosition(const Step& step, size_t index) {
  const uint64_t sizes = step.input(index).sizes;
  if (!std::has_single_bit(sizes)) return std::nullopt;
  return std::countr_zero(sizes);
}

Dim ProductBefore(std::span<const Dim> dims, size_t axis) { return Product(dims.first(axis)); }

// Whether one row alone fills a whole number of the output's slices along `position`.
bool RowFillsSlices(const Step& step, size_t axis, size_t position) {
  const Dims& input = step.dims(0);
  Dim known = input[axis].is_unknown() ? step.batch().front() : input[axis];
  for (const Dim dim : std::span(input).subspan(axis + 1)) {
    if (!dim.is_unknown()) known = known * dim;
  }
  const Dim slices = known / Product(std::span(*step.output().dims).subspan(position + 1));
  return !slices.is_unknown() && !slices.is_number();
}

// Rows stay in one piece if as many elements come before the batch axis as did in the input.
bool ReshapeRows(Step& step) {
  if (step.input(0).sizes != 0) return MoveSizes(step);
  const std::optional<size_t> axis = step.input(0).axis;
  if (!axis || step.input(1).axis || !step.info(1).values) return false;
  const Dims& target = *step.info(1).values;
  const bool zero_copies = step.IntAttribute("allowzero", 0) == 0;
  const auto copies = [&](size_t i) { return zero_copies && i < target.size() && target[i] == 0; };

  std::optional<size_t> position = SizePosition(step, 1);
  // An unknown extent might be 0, and so copy the batch axis.
  if (position != axis && *axis < target.size() && target[*axis].is_unknown()) return false;
  if (step.input(1).sizes != 0) {
    if (!position || copies(*axis)) return false;
  } else if (copies(*axis)) {
    position = axis;
  } else {
    position = std::ranges::find(target, Dim(-1)) - target.begin();
    if (position == target.size() || !RowFillsSlices(step, *axis, *position)) return false;
  }
  bool same_start = position == axis;
  for (size_t i = 0; i < *axis; ++i) same_start &= copies(i);
  return (same_start ||
          ProductBefore(step.dims(0), *axis) == ProductBefore(*step.output().dims, *position)) &&
         step.GiveRows(position);
}

bool FlattenRows(Step& step) {
  const size_t axis = *step.input(0).axis;
  const size_t cut = ops::AxisIndex(step.IntAttribute("axis", 1), step.rank(0));
  const size_t first = axis < cut ? 0 : cut;
  return Product(std::span(step.dims(0)).subspan(first, axis - first)) == 1 &&
         step.GiveRows(axis < cut ? 0 : 1);
}

// The axes out of `rank` that input 1 does not list, or none if it is not known.
std::vector<size_t> UnlistedAxes(const Step& step, size_t rank) {
  const std::optional<Ints> listed = step.numbers(1);
  std::vector<size_t> rest;
  for (size_t i = 0; listed && i < rank; ++i) {
    const auto is_this = [&](int64_t axis) { return ops::AxisIndex(axis, rank) == i; };
    if (std::ranges::none_of(*listed, is_this)) rest.push_back(i);
  }
  return rest;
}

bool SqueezeRows(Step& step) {
  const std::optional<size_t> axis = step.SoleAxis();
  if (!axis || !step.has(1)) return false;
  const std::vector<size_t> kept = UnlistedAxes(step, step.rank(0));
  const auto found = std::ranges::find(kept, *axis);
  return found != kept.end() && step.GiveRows(found - kept.begin());
}

bool UnsqueezeRows(Step& step) {
  const std::optional<size_t> axis = step.SoleAxis();
  const std::vector<size_t> old = UnlistedAxes(step, step.output_rank());
  return axis && *axis < old.size() && step.GiveRows(old[*axis]);
}

bool TransposeRows(Step& step) {
  const Ints sources = step.op<ops::Transpose>().Permutation(step.rank(0));
  const auto axis = static_cast<int64_t>(*step.input(0).axis);
  return step.GiveRows(std::ranges::find(sources, axis) - sources.begin());
}

bool ConcatRows(Step& step) {
  const std::optional<size_t> axis = step.input(0).axis;
  for (size_t i = 1; i < step.node().inputs.size(); ++i) {
    if (step.input(i).axis != axis) return false;
  }
  return axis != ops::AxisIndex(step.op<ops::Concat>().axis, step.rank(0)) && step.GiveRows(axis);
}

// The shape rule keeps a symbolic extent only if the slice is all of it, in order.
bool SliceRows(Step& step) {
  const std::optional<size_t> axis = step.SoleAxis();
  return axis && step.dims(0)[*axis] == (*step.output().dims)[*axis] && step.GiveRows(axis);
}

bool GatherRows(Step& step) {
  const size_t indexed = ops::AxisIndex(step.op<ops::Gather>().axis, step.rank(0));
  if (step.input(0).shared()) return step.GiveRows(indexed + *step.input(1).axis);
  const std::optional<size_t> axis = step.SoleAxis();
  return axis && axis != indexed &&
         step.GiveRows(*axis < indexed ? *axis : *axis + step.rank(1) - 1);
}

bool PadRows(Step& step) {
  const std::optional<size_t> axis = step.SoleAxis();
  const std::optional<Ints> pads = step.numbers(ops::Pad::kPads);
  const std::optional<Ints> axes = step.numbers(ops::Pad::kAxes);
  if (!axis || !pads || !axes) return false;
  const Ints all = ops::Pad::PadsOfAllAxes(step.rank(0), *pads, *axes);
  return all[*axis] == 0 && all[step.rank(0) + *axis] == 0 && step.GiveRows(axis);
}

// Whether input 1 is a list that holds the batch size at most once, and input 0 does not hold it.
bool HasPlainTarget(const Step& step) {
  return step.input(0).sizes == 0 && step.info(1).values &&
         (step.input(1).shared() || SizePosition(step, 1));
}

bool ExpandRows(Step& step) {
  if (!HasPlainTarget(step)) return false;
  const Broadcastee target{*step.info(1).values, SizePosition(step, 1)};
  return step.GiveRows(BroadcastAxis(std::array{step.operand(0), target}, step.output_rank()));
}

// Rows may not be repeated, but a shared extent of 1 may be, once for each row.
bool TileRows(Step& step) {
  return (step.input(0).shared() || step.input(1).shared()) && ExpandRows(step);
}

bool FillRows(Step& step) { return step.GiveRows(SizePosition(step, 0)); }

bool ResizeRows(Step& step) {
  using ops::Resize;
  const auto& op = step.op<Resize>();
  const Dependence sizes = step.input(Resize::kSizes);
  const bool lists_batch_first = sizes.sizes == 1 && (op.axes.empty() || op.axes.front() == 0);
  // These three may shift or scale an axis that keeps its extent.
  return op.coordinates != Resize::Coordinates::kCropAndResize &&
         op.coordinates != Resize::Coordinates::kTfHalfPixel &&
         op.aspect_policy == Resize::AspectPolicy::kStretch &&
         step.OthersAreShared({Resize::kInput, Resize::kSizes}) &&
         (sizes.shared() || lists_batch_first) && step.HaveRows({Resize::kInput}, 0) &&
         step.dims(0).front() == step.output().dims->front() && step.GiveRows(0);
}

}  // namespace

void AddMovementRules(Rules& rules) {
  for (RuleTable* table : {&rules.on_rows, &rules.on_sizes}) {
    table->Add({"Reshape"}, ReshapeRows);
    table->Add({"Expand"}, ExpandRows);
    table->Add({"Tile"}, TileRows);
    table->Add({"Resize"}, ResizeRows);
  }
  rules.on_sizes.Add({"ConstantOfShape"}, FillRows);
  rules.on_rows.Add({"Flatten"}, FlattenRows);
  rules.on_rows.Add({"Squeeze"}, SqueezeRows);
  rules.on_rows.Add({"Unsqueeze"}, UnsqueezeRows);
  rules.on_rows.Add({"Transpose"}, TransposeRows);
  rules.on_rows.Add({"Concat"}, ConcatRows);
  rules.on_rows.Add({"Slice"}, SliceRows);
  rules.on_rows.Add({"Gather"}, GatherRows);
  rules.on_rows.Add({"Pad"}, PadRows);
}

}  // namespace sennit::batching
