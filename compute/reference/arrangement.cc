#include "graph/ops/arrangement.h"

#include <algorithm>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

// `CopyElements`, with zero for `kOutside`.
absl::Status CopyOrZero(const Tensor& from, const Offsets& offsets, const Tensor& to) {
  std::ranges::fill(to.bytes(), std::byte{0});
  CopyElements(from, offsets, to);
  return absl::OkStatus();
}

absl::Status RunTile(const ops::Tile& /*op*/, const Call& call) {
  const Tensor& input = call.inputs[0];
  std::vector<Ints> coordinates;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    coordinates.push_back(Sequence(call.outputs[0].shape()[axis]));
    for (int64_t& at : coordinates.back()) at %= input.shape()[axis];
  }
  CopyElements(input, GridOffsets(input.shape(), coordinates), call.outputs[0]);
  return absl::OkStatus();
}

// For each element of a stack of matrices, its column minus its row.
Ints DiagonalNumbers(const Shape& shape) {
  Shape steps(shape.size() - 2);
  steps.insert(steps.end(), {-1, 1});
  return StridedOffsets(shape, steps);
}

absl::Status RunTrilu(const ops::Trilu& op, const Call& call) {
  const int64_t k = call.has(1) ? call.inputs[1].elements<int64_t>()[0] : 0;
  Offsets offsets = DiagonalNumbers(call.inputs[0].shape());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    offsets[i] = (op.upper ? offsets[i] >= k : offsets[i] <= k) ? i : kOutside;
  }
  return CopyOrZero(call.inputs[0], offsets, call.outputs[0]);
}

absl::Status RunEyeLike(const ops::EyeLike& op, const Call& call) {
  Ints elements = DiagonalNumbers(call.outputs[0].shape());
  for (int64_t& element : elements) element = element == op.k ? 1 : 0;
  Store(elements, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunOneHot(const ops::OneHot& op, const Call& call) {
  using enum ops::OneHot::Input;
  const Tensor& output = call.outputs[0];
  const Lanes lanes(output.shape(), op.axis);
  const int64_t depth = std::ssize(lanes.members);
  const Ints indices = ToVector<int64_t>(call.inputs[kIndices]);
  Offsets choices(output.element_count());
  for (size_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices[i] < 0 ? indices[i] + depth : indices[i];
    if (index >= 0 && index < depth) choices[lanes.starts[i] + lanes.members[index]] = 1;
  }
  CopyElements(call.inputs[kValues], choices, output);
  return absl::OkStatus();
}

absl::Status RunBlockShuffle(const ops::BlockShuffle& op, const Call& call) {
  const Shape& deep = (op.to_space ? call.inputs[0] : call.outputs[0]).shape();
  const int64_t block = op.block;
  const int64_t channels = deep[1] / (block * block);
  Offsets offsets;
  if (!op.to_space) {
    offsets =
        TransposeOffsets({deep[0], channels, deep[2], block, deep[3], block}, {0, 3, 5, 1, 2, 4});
  } else if (op.channel_major) {
    offsets =
        TransposeOffsets({deep[0], channels, block, block, deep[2], deep[3]}, {0, 1, 4, 2, 5, 3});
  } else {
    offsets =
        TransposeOffsets({deep[0], block, block, channels, deep[2], deep[3]}, {0, 3, 4, 1, 5, 2});
  }
  CopyElements(call.inputs[0], offsets, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunReverseSequence(const ops::ReverseSequence& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  const Shape strides = Strides(input.shape());
  const int64_t time_axis = 1 - op.batch_axis;
  const int64_t steps = input.shape()[time_axis];
  const Ints lengths = ToVector<int64_t>(call.inputs[1]);
  for (const int64_t length : lengths) {
    if (length < 0 || length > steps) {
      return Invalid("expected a sequence length in [0, %d], got %d", steps, length);
    }
  }
  Offsets offsets = Sequence(input.element_count());
  for (int64_t& offset : offsets) {
    const int64_t length = lengths[offset / strides[op.batch_axis] % std::ssize(lengths)];
    const int64_t step = offset / strides[time_axis] % steps;
    if (step < length) offset += (length - 1 - (2 * step)) * strides[time_axis];
  }
  CopyElements(input, offsets, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunCenterCropPad(const ops::CenterCropPad& /*op*/, const Call& call) {
  const Tensor& input = call.inputs[0];
  std::vector<Ints> coordinates;
  for (size_t axis = 0; axis < input.rank(); ++axis) {
    const int64_t extent = call.outputs[0].shape()[axis];
    // Rounding towards zero puts the odd element at the end, whether cropped or padded.
    coordinates.push_back(Sequence(extent, (input.shape()[axis] - extent) / 2));
  }
  return CopyOrZero(input, GridOffsets(input.shape(), coordinates), call.outputs[0]);
}

absl::Status RunBitCast(const ops::BitCast& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  if (op.to == DataType::kBool) {
    // Kernels rely on a BOOL being 0 or 1.
    ConvertElements(input, call.outputs[0]);
  } else {
    std::ranges::copy(input.bytes(), call.outputs[0].bytes().begin());
  }
  return absl::OkStatus();
}

}  // namespace

void AddArrangement(Implementations& implementations) {
  implementations.Add("Tile", RunTile);
  implementations.Add("Trilu", RunTrilu);
  implementations.Add("EyeLike", RunEyeLike);
  implementations.Add("OneHot", RunOneHot);
  AddEach(implementations, {"DepthToSpace", "SpaceToDepth"}, RunBlockShuffle);
  implementations.Add("ReverseSequence", RunReverseSequence);
  implementations.Add("CenterCropPad", RunCenterCropPad);
  implementations.Add("BitCast", RunBitCast);
}

}  // namespace sennit::reference
