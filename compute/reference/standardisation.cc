#include "graph/ops/standardisation.h"

#include <algorithm>
#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "compute/reference/optional_operands.h"
#include "graph/ops/axes.h"
#include "graph/ops/normalisation.h"

namespace sennit::reference {
namespace {

// One of each per lane.
struct Moments {
  std::vector<double> mean;
  std::vector<double> variance;
};

// The variance comes from a second pass, so a large mean cancels nothing.
Moments LaneMoments(const std::vector<double>& x, const Lanes& lanes, bool centred = true) {
  const auto count = static_cast<double>(lanes.members.size());
  Moments moments;
  for (const int64_t start : lanes.starts) {
    const std::vector<double> lane = Take(x, lanes.members, start);
    double sum = 0;
    for (const double element : lane) sum += element;
    const double mean = centred ? sum / count : 0;
    double squares = 0;
    for (const double element : lane) squares += (element - mean) * (element - mean);
    moments.mean.push_back(mean);
    moments.variance.push_back(squares / count);
  }
  return moments;
}

std::vector<double> InverseDeviations(std::vector<double> variances, double epsilon) {
  for (double& variance : variances) variance = 1 / std::sqrt(variance + epsilon);
  return variances;
}

// x = (x - mean) * factor, with a mean and a factor per lane.
void Standardise(std::vector<double>& x, const Lanes& lanes, const std::vector<double>& mean,
                 const std::vector<double>& factor) {
  for (size_t lane = 0; lane < lanes.starts.size(); ++lane) {
    for (const int64_t member : lanes.members) {
      double& element = x[lanes.starts[lane] + member];
      element = (element - mean[lane]) * factor[lane];
    }
  }
}

// Stores x * scale + bias in output 0. The scale and the optional bias broadcast to `shape`.
void StoreScaled(std::vector<double> x, const Shape& shape, const Tensor& scale, const Tensor& bias,
                 const Call& call) {
  const std::vector<double> factors = BroadcastTo<double>(scale, shape);
  for (size_t i = 0; i < x.size(); ++i) x[i] *= factors[i];
  if (bias) {
    const std::vector<double> terms = BroadcastTo<double>(bias, shape);
    for (size_t i = 0; i < x.size(); ++i) x[i] += terms[i];
  }
  Store(x, call.outputs[0]);
}

// Input 0 as [images, channels, the rest], where input 1 has an element per channel.
Shape ChannelShape(const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  const size_t rest = std::min<size_t>(shape.size(), 2);
  return {shape[0], call.inputs[1].element_count(), ElementCount(std::span(shape).subspan(rest))};
}

// Inputs 1 and 2 are a scale and a bias per channel.
void StoreScaledByChannel(std::vector<double> x, const Call& call) {
  const Shape shape = ChannelShape(call);
  const Shape column = {shape[1], 1};
  StoreScaled(std::move(x), shape, call.inputs[1].Reshaped(column), call.inputs[2].Reshaped(column),
              call);
}

absl::Status RunLayerNormalization(const ops::LayerNormalization& op, const Call& call) {
  using Norm = ops::LayerNormalization;
  const Shape& shape = call.inputs[Norm::kInput].shape();
  std::vector<bool> along(ops::AxisIndex(op.axis, shape.size()), false);
  along.resize(shape.size(), true);
  const Lanes lanes(shape, along);
  std::vector<double> x = ToVector<double>(call.inputs[Norm::kInput]);
  const Moments moments = LaneMoments(x, lanes, op.centred);
  const std::vector<double> factors = InverseDeviations(moments.variance, op.epsilon);
  Standardise(x, lanes, moments.mean, factors);
  StoreScaled(std::move(x), shape, call.inputs[Norm::kScale],
              call.has(Norm::kBias) ? call.inputs[Norm::kBias] : Tensor(), call);
  StoreIfWanted(moments.mean, call, Norm::kMean);
  StoreIfWanted(factors, call, Norm::kInverseDeviation);
  return absl::OkStatus();
}

absl::Status RunGroupNormalization(const ops::GroupNormalization& op, const Call& call) {
  const Shape shape = ChannelShape(call);
  const int64_t groups = op.groups.value_or(shape[1]);
  const Lanes lanes({shape[0] * groups, shape[1] / groups * shape[2]}, 1);
  std::vector<double> x = ToVector<double>(call.inputs[0]);
  const Moments moments = LaneMoments(x, lanes);
  Standardise(x, lanes, moments.mean, InverseDeviations(moments.variance, op.epsilon));
  StoreScaledByChannel(std::move(x), call);
  return absl::OkStatus();
}

absl::Status RunBatchNormalization(const ops::BatchNormalization& op, const Call& call) {
  using Norm = ops::BatchNormalization;
  const Lanes lanes(ChannelShape(call), {true, false, true});
  std::vector<double> x = ToVector<double>(call.inputs[Norm::kInput]);
  Moments running{ToVector<double>(call.inputs[Norm::kMean]),
                  ToVector<double>(call.inputs[Norm::kVariance])};
  const Moments used = op.training ? LaneMoments(x, lanes) : running;
  Standardise(x, lanes, used.mean, InverseDeviations(used.variance, op.epsilon));
  StoreScaledByChannel(std::move(x), call);
  for (size_t c = 0; c < used.mean.size(); ++c) {
    running.mean[c] = std::lerp(used.mean[c], running.mean[c], op.momentum);
    running.variance[c] = std::lerp(used.variance[c], running.variance[c], op.momentum);
  }
  StoreIfWanted(running.mean, call, Norm::kRunningMean);
  StoreIfWanted(running.variance, call, Norm::kRunningVariance);
  return absl::OkStatus();
}

absl::Status RunMeanVarianceNormalization(const ops::MeanVarianceNormalization& op,
                                          const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  std::vector<bool> along(shape.size(), op.axes.empty());
  for (const int64_t axis : op.axes) along[ops::AxisIndex(axis, shape.size())] = true;
  const Lanes lanes(shape, along);
  std::vector<double> x = ToVector<double>(call.inputs[0]);
  const Moments moments = LaneMoments(x, lanes);
  std::vector<double> factors;
  for (const double variance : moments.variance) {
    factors.push_back(1 / (std::sqrt(variance) + ops::MeanVarianceNormalization::kEpsilon));
  }
  Standardise(x, lanes, moments.mean, factors);
  Store(x, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunLpNormalization(const ops::LpNormalization& op, const Call& call) {
  const Lanes lanes(call.inputs[0].shape(), op.axis);
  std::vector<double> x = ToVector<double>(call.inputs[0]);
  std::vector<double> factors;
  for (const int64_t start : lanes.starts) {
    double norm = 0;
    for (const double element : Take(x, lanes.members, start)) {
      norm = op.p == 1 ? norm + std::abs(element) : std::hypot(norm, element);
    }
    factors.push_back(norm == 0 ? 0 : 1 / norm);
  }
  Standardise(x, lanes, std::vector<double>(factors.size()), factors);
  Store(x, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddStandardisation(Implementations& implementations) {
  AddEach(implementations, {"LayerNormalization", "RMSNormalization"}, RunLayerNormalization);
  AddEach(implementations, {"GroupNormalization", "InstanceNormalization"}, RunGroupNormalization);
  implementations.Add("BatchNormalization", RunBatchNormalization);
  implementations.Add("LpNormalization", RunLpNormalization);
  implementations.Add("MeanVarianceNormalization", RunMeanVarianceNormalization);
}

}  // namespace sennit::reference
