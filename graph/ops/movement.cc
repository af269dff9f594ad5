#include "graph/ops/movement.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

// An operator's optional list of axes stands for the first `count`.
Ints AxesOrLeading(Ints axes, size_t count) {
  if (axes.empty()) {
    axes.resize(count);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

// As equal as possible, with only the last part smaller.
absl::StatusOr<Dims> EvenSplit(Dim extent, size_t count) {
  const auto parts = static_cast<int64_t>(count);
  if (!extent.is_number()) return Dims(count, extent / parts);
  const int64_t size = (extent.number() + parts - 1) / parts;
  const int64_t last = extent.number() - (size * (parts - 1));
  if (last < 0)
    return Invalid("expected an extent that splits into %d parts, got %d", parts, extent.number());
  Dims sizes(count, Dim(size));
  sizes.back() = last;
  return sizes;
}

absl::StatusOr<Dims> StatedSplit(const ShapeContext& context, Dim extent) {
  const size_t count = context.output_count();
  SENNIT_RETURN_IF_ERROR(CheckDims("split sizes", context, 1, {Dim(static_cast<int64_t>(count))}));
  Dims sizes = context.values(1).value_or(Dims(count));
  const bool out_of_range = std::any_of(sizes.begin(), sizes.end(), [](Dim size) {
    return size.is_number() && (size.number() < 0 || size.number() > kMaxElements);
  });
  if (out_of_range || Conflict(std::accumulate(sizes.begin(), sizes.end(), Dim(0)), extent)) {
    return Invalid("expected split sizes that add up to %s, got %s", ToString(extent, {}),
                   ToString(sizes));
  }
  return sizes;
}

Slice::Range ClampSlice(int64_t extent, int64_t start, int64_t end, int64_t step) {
  if (extent == 0) return {};
  // Exporters write "to the end" as the largest integer, whichever way the slice runs.
  if (step < 0 &&
      (end == std::numeric_limits<int32_t>::max() || end == std::numeric_limits<int64_t>::max())) {
    end = -extent - 1;
  }
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
  const auto count = static_cast<int64_t>(StepCount(start, end, step));
  // A step that is never taken could overflow a stride.
  return {.start = start, .step = count > 1 ? step : 1, .count = count};
}

Dim SlicedExtent(Dim extent, Dim start, Dim end, int64_t step) {
  if (extent.is_number() && start.is_number() && end.is_number()) {
    return ClampSlice(extent.number(), start.number(), end.number(), step).count;
  }
  // Exporters write "to the end" as the largest INT32 or INT64.
  const bool to_end =
      end == extent || (end.is_number() && end.number() >= std::numeric_limits<int32_t>::max());
  return start == 0 && step == 1 && to_end ? extent : Dim();
}

void CarrySlice(ShapeContext& context, const Ints& axes, const Ints& steps) {
  const std::optional<Dims> values = CarriedValues(context, Slice::kInput);
  if (!values || context.rank(Slice::kInput) != 1) return;
  const std::optional<Ints> starts = context.numbers(Slice::kStarts);
  const std::optional<Ints> ends = context.numbers(Slice::kEnds);
  if (!starts || !ends) return;
  const Slice::Range range =
      Slice::Ranges({static_cast<int64_t>(values->size())}, *starts, *ends, axes, steps)[0];
  Dims sliced;
  for (int64_t i = 0; i < range.count; ++i)
    sliced.push_back((*values)[range.start + (i * range.step)]);
  context.SetValues(std::move(sliced));
}

absl::StatusOr<Dim> PaddedExtent(Dim extent, int64_t before, int64_t after, Pad::Mode mode) {
  if (std::min(before, after) < -kMaxElements || std::max(before, after) > kMaxElements) {
    return Invalid("expected pads of %d at most, got %d and %d", kMaxElements, before, after);
  }
  if (!extent.is_number()) return before + after == 0 ? extent : Dim();
  const int64_t padded = extent.number() + before + after;
  const int64_t kept = extent.number() + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  if (padded < 0 || (mode != Pad::Mode::kConstant && kept <= 0 && padded > 0)) {
    return Invalid("expected pads that fit an extent of %d, got %d and %d", extent.number(), before,
                   after);
  }
  return Dim(padded);
}

}  // namespace

Transpose::Transpose(AttributeReader& attributes) : perm(attributes.Get<Ints>("perm")) {}

absl::Status Transpose::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(0);
  if (!perm.empty() && perm.size() != input.size()) {
    return Invalid("expected %d entries in 'perm', got %d", input.size(), perm.size());
  }
  SENNIT_RETURN_IF_ERROR(CheckAxes(perm, input.size()).status());
  Dims output;
  for (const int64_t axis : Permutation(input.size())) output.push_back(input[axis]);
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

Ints Transpose::Permutation(size_t rank) const {
  Ints axes(rank);
  for (size_t i = 0; i < rank; ++i) {
    axes[i] = static_cast<int64_t>(perm.empty() ? rank - 1 - i : AxisIndex(perm[i], rank));
  }
  return axes;
}

Concat::Concat(AttributeReader& attributes) : axis(attributes.Require<int64_t>("axis")) {}

absl::Status Concat::InferShapes(ShapeContext& context) const {
  Dims output = context.dims(0);
  SENNIT_ASSIGN_OR_RETURN(const size_t joined, CheckAxis(axis, output.size()));
  Dim total = std::exchange(output[joined], Dim());
  for (size_t input = 1; input < context.input_count(); ++input) {
    SENNIT_RETURN_IF_ERROR(CheckDims("inputs", context, input, output));
    const Dims& dims = context.dims(input);
    for (size_t i = 0; i < dims.size(); ++i) {
      if (i != joined) output[i] = Merge(output[i], dims[i]);
    }
    total = total + dims[joined];
  }
  output[joined] = total;
  context.SetDims(0, std::move(output));

  Dims values;
  for (size_t input = 0; input < context.input_count(); ++input) {
    const std::optional<Dims> part = CarriedValues(context, input);
    if (!part) return absl::OkStatus();
    values.insert(values.end(), part->begin(), part->end());
  }
  context.SetValues(std::move(values));
  return absl::OkStatus();
}

Split::Split(AttributeReader& attributes)
    : axis(attributes.Get<int64_t>("axis")), num_outputs(attributes.Find<int64_t>("num_outputs")) {}

absl::Status Split::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  const size_t count = context.output_count();
  SENNIT_ASSIGN_OR_RETURN(const size_t cut, CheckAxis(axis, dims.size()));
  if (num_outputs && context.has(1))
    return Invalid("expected split sizes or 'num_outputs', got both");
  if (num_outputs && *num_outputs != static_cast<int64_t>(count)) {
    return Invalid("expected %d outputs as 'num_outputs' says, got %d", *num_outputs, count);
  }
  SENNIT_ASSIGN_OR_RETURN(const Dims sizes, context.has(1) ? StatedSplit(context, dims[cut])
                                                           : EvenSplit(dims[cut], count));
  for (size_t i = 0; i < count; ++i) {
    dims[cut] = sizes[i];
    context.SetDims(i, dims);
  }
  return absl::OkStatus();
}

absl::Status Expand::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> target, ShapeInput(context, 1));
  if (!target) return absl::OkStatus();
  SENNIT_ASSIGN_OR_RETURN(Dims output, Broadcast(context.dims(0), *target));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

absl::Status Slice::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(kInput);
  const Dims& list = context.dims(kStarts);
  SENNIT_RETURN_IF_ERROR(CheckRank("starts", list, 1));
  SENNIT_RETURN_IF_ERROR(CheckDims("ends", context, kEnds, list));
  SENNIT_RETURN_IF_ERROR(CheckDims("axes", context, kAxes, list));
  SENNIT_RETURN_IF_ERROR(CheckDims("steps", context, kSteps, list));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> axes, ListInput("axes", context, kAxes));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> steps, ListInput("steps", context, kSteps));
  const std::optional<Dims> starts = context.values(kStarts);
  const std::optional<Dims> ends = context.values(kEnds);
  if (!starts || !ends || !axes || !steps) {
    context.SetDims(0, Dims(dims.size()));
    return absl::OkStatus();
  }
  SENNIT_ASSIGN_OR_RETURN(const std::vector<size_t> sliced,
                          CheckAxes(AxesOrLeading(*axes, starts->size()), dims.size()));
  for (size_t i = 0; i < sliced.size(); ++i) {
    const int64_t step = steps->empty() ? 1 : (*steps)[i];
    if (step == 0) return Invalid("expected a step other than 0 along axis %d", sliced[i]);
    dims[sliced[i]] = SlicedExtent(dims[sliced[i]], (*starts)[i], (*ends)[i], step);
  }
  context.SetDims(0, std::move(dims));
  CarrySlice(context, *axes, *steps);
  return absl::OkStatus();
}

std::vector<Slice::Range> Slice::Ranges(const Shape& input, const Ints& starts, const Ints& ends,
                                        const Ints& axes, const Ints& steps) {
  std::vector<Range> ranges;
  for (const int64_t extent : input) ranges.push_back({.count = extent});
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axes.empty() ? i : AxisIndex(axes[i], input.size());
    ranges[axis] = ClampSlice(input[axis], starts[i], ends[i], steps.empty() ? 1 : steps[i]);
  }
  return ranges;
}

Gather::Gather(AttributeReader& attributes) : axis(attributes.Get<int64_t>("axis")) {}

absl::Status Gather::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(0);
  SENNIT_ASSIGN_OR_RETURN(const size_t indexed, CheckAxis(axis, dims.size()));
  dims.insert(dims.erase(dims.begin() + indexed), context.dims(1).begin(), context.dims(1).end());
  context.SetDims(0, std::move(dims));

  const std::optional<Dims> values = CarriedValues(context, 0);
  std::optional<Dims> picked = CarriedValues(context, 1);
  if (!values || !picked) return absl::OkStatus();
  for (Dim& entry : *picked) {
    if (!entry.is_number()) return absl::OkStatus();
    SENNIT_ASSIGN_OR_RETURN(const int64_t index,
                            CheckIndex(entry.number(), static_cast<int64_t>(values->size())));
    entry = (*values)[index];
  }
  context.SetValues(*std::move(picked));
  return absl::OkStatus();
}

Pad::Pad(AttributeReader& attributes)
    : mode(attributes.Choice<Mode>("mode", {{"constant", Mode::kConstant},
                                            {"reflect", Mode::kReflect},
                                            {"edge", Mode::kEdge},
                                            {"wrap", Mode::kWrap}})) {}

absl::Status Pad::InferShapes(ShapeContext& context) const {
  Dims dims = context.dims(kInput);
  const size_t rank = dims.size();
  SENNIT_RETURN_IF_ERROR(CheckOneElement("the constant value", context, kValue));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> pads, ListInput("pads", context, kPads));
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Ints> axes, ListInput("axes", context, kAxes));
  if (!pads || !axes) {
    context.SetDims(0, Dims(rank));
    return absl::OkStatus();
  }
  SENNIT_RETURN_IF_ERROR(CheckAxes(*axes, rank).status());
  const size_t expected = 2 * (context.has(kAxes) ? axes->size() : rank);
  if (pads->size() != expected) return Invalid("expected %d pads, got %d", expected, pads->size());
  const Ints all = PadsOfAllAxes(rank, *pads, *axes);
  for (size_t i = 0; i < rank; ++i) {
    SENNIT_ASSIGN_OR_RETURN(dims[i], PaddedExtent(dims[i], all[i], all[rank + i], mode));
  }
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

Ints Pad::PadsOfAllAxes(size_t rank, const Ints& pads, const Ints& axes) {
  Ints all(2 * rank);
  const size_t count = pads.size() / 2;
  for (size_t i = 0; i < count; ++i) {
    const size_t axis = axes.empty() ? i : AxisIndex(axes[i], rank);
    all[axis] = pads[i];
    all[rank + axis] = pads[count + i];
  }
  return all;
}

void AddMovementSchemas(Schemas& schemas) {
  constexpr Operand kSizes = DecidesShape(Of(DataType::kInt64));
  constexpr Operand kIndices = DecidesShape(Of(kIndexTypes));
  const auto add = [&](std::string_view name, std::vector<Operand> inputs,
                       decltype(OperatorSchema::create) create, Operand output = kData) {
    schemas.push_back({.name = name,
                       .types = kFixedSizeTypes,
                       .inputs = std::move(inputs),
                       .outputs = {output},
                       .create = create});
  };
  add("Transpose", {kData}, Create<Transpose>);
  add("Concat", {Variadic(kData)}, Create<Concat>);
  add("Split", {kData, Optional(kSizes)}, Create<Split>, Variadic(kData));
  add("Expand", {kData, kSizes}, Create<Expand>);
  add("Slice", {kData, kIndices, kIndices, Optional(kIndices), Optional(kIndices)}, Create<Slice>);
  add("Gather", {kData, Of(kIndexTypes)}, Create<Gather>);
  add("Pad", {kData, kSizes, Optional(kData), Optional(kIndices)}, Create<Pad>);
}

}  // namespace sennit::ops
