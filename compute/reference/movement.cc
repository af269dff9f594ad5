#include "graph/ops/movement.h"

#include <algorithm>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "compute/reference/padding.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

// Calls `copy(run of whole, run of part)` for each contiguous run that joining `parts` involves.
template <typename Copy>
absl::Status ForEachJoinedRun(const Tensor& whole, std::span<const Tensor> parts, int64_t axis,
                              const Copy& copy) {
  const size_t runs =
      ElementCount(std::span(whole.shape()).first(ops::AxisIndex(axis, whole.rank())));
  size_t at = 0;
  for (size_t run = 0; run < runs; ++run) {
    for (const Tensor& part : parts) {
      const size_t size = part.bytes().size() / runs;
      copy(whole.bytes().subspan(at, size), part.bytes().subspan(run * size, size));
      at += size;
    }
  }
  return absl::OkStatus();
}

absl::Status RunConcat(const ops::Concat& op, const Call& call) {
  return ForEachJoinedRun(call.outputs[0], call.inputs, op.axis,
                          [](auto whole, auto part) { std::ranges::copy(part, whole.begin()); });
}

absl::Status RunSplit(const ops::Split& op, const Call& call) {
  return ForEachJoinedRun(call.inputs[0], call.outputs, op.axis,
                          [](auto whole, auto part) { std::ranges::copy(whole, part.begin()); });
}

absl::Status RunTranspose(const ops::Transpose& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  CopyElements(input, TransposeOffsets(input.shape(), op.Permutation(input.rank())),
               call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunExpand(const ops::Expand& /*op*/, const Call& call) {
  const Tensor& input = call.inputs[0];
  CopyElements(input, BroadcastOffsets(input.shape(), call.outputs[0].shape()), call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunSlice(const ops::Slice& /*op*/, const Call& call) {
  using enum ops::Slice::Input;
  const Tensor& input = call.inputs[kInput];
  std::vector<Ints> coordinates;
  for (const ops::Slice::Range& range :
       ops::Slice::Ranges(input.shape(), IntsOrEmpty(call, kStarts), IntsOrEmpty(call, kEnds),
                          IntsOrEmpty(call, kAxes), IntsOrEmpty(call, kSteps))) {
    coordinates.push_back(Sequence(range.count, range.start, range.step));
  }
  CopyElements(input, GridOffsets(input.shape(), coordinates), call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunGather(const ops::Gather& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  const size_t axis = ops::AxisIndex(op.axis, input.rank());
  const int64_t extent = input.shape()[axis];
  Ints indices = ToVector<int64_t>(call.inputs[1]);
  for (int64_t& index : indices) {
    SENNIT_ASSIGN_OR_RETURN(index, ops::CheckIndex(index, extent));
  }
  const int64_t runs = ElementCount(std::span(input.shape()).first(axis));
  const size_t size = Strides(input.shape())[axis] * ElementSize(input.type());
  std::byte* to = call.outputs[0].bytes().data();
  for (int64_t run = 0; run < runs; ++run) {
    for (const int64_t index : indices) {
      to = std::copy_n(&input.bytes()[((run * extent) + index) * size], size, to);
    }
  }
  return absl::OkStatus();
}

// The coordinate in [0, extent) that stands in for `at`.
int64_t PadSource(ops::Pad::Mode mode, int64_t at, int64_t extent) {
  using enum ops::Pad::Mode;
  if (at >= 0 && at < extent) return at;
  if (mode == kConstant) return kOutside;
  if (mode == kEdge || extent == 1) return at < 0 ? 0 : extent - 1;
  const int64_t period = mode == kWrap ? extent : 2 * (extent - 1);
  const int64_t phase = ((at % period) + period) % period;
  return phase < extent ? phase : period - phase;
}

absl::Status RunPad(const ops::Pad& op, const Call& call) {
  using enum ops::Pad::Input;
  const Tensor& input = call.inputs[kInput];
  const Tensor& output = call.outputs[0];
  const size_t rank = input.rank();
  const Ints pads =
      ops::Pad::PadsOfAllAxes(rank, IntsOrEmpty(call, kPads), IntsOrEmpty(call, kAxes));
  std::vector<Ints> coordinates(rank);
  for (size_t i = 0; i < rank; ++i) {
    coordinates[i] = PadCoordinates(op.mode, input.shape()[i], pads[i], pads[rank + i]);
  }
  if (call.has(kValue)) {
    Fill(call.inputs[kValue], output);
  } else {
    std::ranges::fill(output.bytes(), std::byte{0});
  }
  CopyElements(input, GridOffsets(input.shape(), coordinates), output);
  return absl::OkStatus();
}

}  // namespace

std::vector<Ints> PadSources(ops::Pad::Mode mode, const Shape& shape, const Ints& pads) {
  const size_t rank = shape.size();
  std::vector<Ints> sources(rank);
  for (size_t i = 0; i < rank; ++i) {
    if (pads[i] == 0 && pads[rank + i] == 0) continue;
    sources[i] = PadCoordinates(mode, shape[i], pads[i], pads[rank + i]);
  }
  return sources;
}

Ints PadCoordinates(ops::Pad::Mode mode, int64_t extent, int64_t before, int64_t after) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = extent - first + std::min<int64_t>(after, 0);
  Ints coordinates = Sequence(extent + before + after, -before - first);
  for (int64_t& at : coordinates) {
    const int64_t source = PadSource(mode, at, kept);
    at = source == kOutside ? kOutside : first + source;
  }
  return coordinates;
}

void AddMovement(Implementations& implementations) {
  implementations.Add("Concat", RunConcat);
  implementations.Add("Split", RunSplit);
  implementations.Add("Transpose", RunTranspose);
  implementations.Add("Expand", RunExpand);
  implementations.Add("Slice", RunSlice);
  implementations.Add("Gather", RunGather);
  implementations.Add("Pad", RunPad);
}

}  // namespace sennit::reference
