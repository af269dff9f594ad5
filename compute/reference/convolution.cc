// Convolutions, one tap and one channel at a time, so that the innermost loop sweeps a plane.
#include "graph/ops/convolution.h"

#include <utility>

#include "compute/reference/activation.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ops::Conv;
using ops::WindowAxis;

// A convolution joins a tensor that its window slides over with one that has an element per window
// position. Weights are [position channels, slid channels / group, taps] in either direction.
struct ConvolutionSizes {
  ConvolutionSizes(const ops::WindowGeometry& geometry, const Shape& weights, int64_t groups)
      : taps(WindowVolume(geometry, &WindowAxis::kernel)),
        slid_plane(WindowVolume(geometry, &WindowAxis::input)),
        positions(WindowVolume(geometry, &WindowAxis::output)),
        groups(groups),
        filters(weights[0] / groups),
        depth(weights[1]) {}

  // `slid` counts planes over the whole batch; `filter` counts within that plane's group.
  int64_t WeightIndex(int64_t slid, int64_t filter, int64_t tap) const {
    const int64_t group = slid / depth % groups;
    return (((((group * filters) + filter) * depth) + (slid % depth)) * taps) + tap;
  }
  int64_t PositionsStart(int64_t slid, int64_t filter) const {
    return ((slid / depth * filters) + filter) * positions;
  }

  int64_t taps;
  int64_t slid_plane;
  int64_t positions;
  int64_t groups;
  // Per group.
  int64_t filters;
  int64_t depth;
};

std::vector<double> BiasedOutput(const Call& call) {
  const Shape& shape = call.outputs[0].shape();
  if (!call.has(Conv::kBias)) return std::vector<double>(ElementCount(shape));
  Shape per_channel(shape.size(), 1);
  per_channel[1] = shape[1];
  return BroadcastTo<double>(call.inputs[Conv::kBias].Reshaped(per_channel), shape);
}

absl::Status RunConv(const Conv& op, const Call& call) {
  const Shape& input = call.inputs[Conv::kInput].shape();
  const Shape& weights = call.inputs[Conv::kWeights].shape();
  const ops::WindowGeometry geometry = op.Geometry(input, weights);
  const ConvolutionSizes sizes(geometry, weights, op.group);
  const std::vector<double> x = ToVector<double>(call.inputs[Conv::kInput]);
  const std::vector<double> w = ToVector<double>(call.inputs[Conv::kWeights]);
  std::vector<double> y = BiasedOutput(call);
  std::vector<double> seen(sizes.positions);
  for (int64_t tap = 0; tap < sizes.taps && !x.empty(); ++tap) {
    const Offsets offsets = TapOffsets(geometry, tap);
    for (int64_t plane = 0; plane < input[0] * input[1]; ++plane) {
      for (size_t i = 0; i < seen.size(); ++i) {
        seen[i] = offsets[i] == kOutside ? 0 : x[(plane * sizes.slid_plane) + offsets[i]];
      }
      for (int64_t filter = 0; filter < sizes.filters; ++filter) {
        const double weight = w[sizes.WeightIndex(plane, filter, tap)];
        double* sums = &y[sizes.PositionsStart(plane, filter)];
        for (size_t i = 0; i < seen.size(); ++i) sums[i] += weight * seen[i];
      }
    }
  }
  StoreActivated(std::move(y), op.activation, call, Conv::kResidual);
  return absl::OkStatus();
}

absl::Status RunConvTranspose(const ops::ConvTranspose& op, const Call& call) {
  const Shape& output = call.outputs[0].shape();
  const Shape& weights = call.inputs[Conv::kWeights].shape();
  ops::WindowGeometry geometry = op.Geometry(call.inputs[Conv::kInput].shape(), weights);
  for (WindowAxis& axis : geometry) std::swap(axis.input, axis.output);
  const ConvolutionSizes sizes(geometry, weights, op.group);
  const std::vector<double> x = ToVector<double>(call.inputs[Conv::kInput]);
  const std::vector<double> w = ToVector<double>(call.inputs[Conv::kWeights]);
  std::vector<double> y = BiasedOutput(call);
  for (int64_t tap = 0; tap < sizes.taps && !x.empty(); ++tap) {
    const Offsets offsets = TapOffsets(geometry, tap);
    for (int64_t plane = 0; plane < output[0] * output[1]; ++plane) {
      double* sums = &y[plane * sizes.slid_plane];
      for (int64_t filter = 0; filter < sizes.filters; ++filter) {
        const double weight = w[sizes.WeightIndex(plane, filter, tap)];
        const double* source = &x[sizes.PositionsStart(plane, filter)];
        for (size_t i = 0; i < offsets.size(); ++i) {
          if (offsets[i] != kOutside) sums[offsets[i]] += weight * source[i];
        }
      }
    }
  }
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddConvolution(Implementations& implementations) {
  AddEach(implementations, {"Conv", ops::kFusedConv}, RunConv);
  implementations.Add("ConvTranspose", RunConvTranspose);
}

}  // namespace sennit::reference
