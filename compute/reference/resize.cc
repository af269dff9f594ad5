#include "graph/ops/resize.h"

#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ops::Resize;
using ops::ResizeTaps;

// Resamples one axis of `x`, whose shape is `shape`, to `extent` elements.
std::vector<double> ResampleAxis(const std::vector<double>& x, const Shape& shape, size_t axis,
                                 int64_t extent, const ResizeTaps& taps) {
  const int64_t outer = ElementCount(std::span(shape).first(axis));
  const int64_t inner = ElementCount(std::span(shape).subspan(axis + 1));
  std::vector<double> y(outer * extent * inner);
  for (int64_t block = 0; block < outer; ++block) {
    for (int64_t tap = 0; tap < extent * taps.width; ++tap) {
      const double weight = taps.weights[tap];
      if (weight == 0) continue;
      const double* from = &x[((block * shape[axis]) + taps.indices[tap]) * inner];
      double* to = &y[((block * extent) + (tap / taps.width)) * inner];
      for (int64_t i = 0; i < inner; ++i) to[i] += weight * from[i];
    }
  }
  return y;
}

void Interpolate(const Tensor& input, const std::vector<ResizeTaps>& taps, const Tensor& output) {
  Shape shape = input.shape();
  std::vector<double> values = ToVector<double>(input);
  // Axes that shrink go first, so that no step is larger than both the input and the output.
  for (const bool shrinking : {true, false}) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t extent = output.shape()[axis];
      if (taps[axis].identity || (extent < input.shape()[axis]) != shrinking) continue;
      values = ResampleAxis(values, shape, axis, extent, taps[axis]);
      shape[axis] = extent;
    }
  }
  if (!kFloatTypes.contains(output.type())) {
    for (double& value : values) value = std::nearbyint(value);
  }
  Store(values, output);
}

// The offset of each combination of the axes' taps, which have a width of 1.
Offsets NearestOffsets(const Shape& input, const std::vector<ResizeTaps>& taps) {
  std::vector<Ints> coordinates;
  coordinates.reserve(taps.size());
  for (const ResizeTaps& axis : taps) coordinates.push_back(axis.indices);
  return GridOffsets(input, coordinates);
}

void Extrapolate(float value, const std::vector<ResizeTaps>& taps, const Tensor& output) {
  std::vector<Ints> coordinates;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    coordinates.push_back(Sequence(output.shape()[axis]));
    for (const int64_t index : taps[axis].extrapolated) coordinates.back()[index] = kOutside;
  }
  Offsets offsets = GridOffsets(output.shape(), coordinates);
  for (int64_t& offset : offsets) offset = offset == kOutside ? 0 : kOutside;
  const Tensor element = Tensor::Allocate(output.type(), {}).value();
  Store(Floats{value}, element);
  CopyElements(element, offsets, output);
}

absl::Status RunResize(const Resize& op, const Call& call) {
  const auto operand = [&](size_t index) {
    return call.has(index) ? call.inputs[index] : Tensor();
  };
  const Tensor& input = call.inputs[Resize::kInput];
  const std::vector<ResizeTaps> taps = op.Taps(input.shape(), operand(Resize::kRoi),
                                               operand(Resize::kScales), operand(Resize::kSizes));
  if (op.mode == Resize::Mode::kNearest) {
    CopyElements(input, NearestOffsets(input.shape(), taps), call.outputs[0]);
  } else {
    Interpolate(input, taps, call.outputs[0]);
  }
  if (op.coordinates == Resize::Coordinates::kCropAndResize) {
    Extrapolate(op.extrapolation_value, taps, call.outputs[0]);
  }
  return absl::OkStatus();
}

}  // namespace

void AddResize(Implementations& implementations) { implementations.Add("Resize", RunResize); }

}  // namespace sennit::reference
