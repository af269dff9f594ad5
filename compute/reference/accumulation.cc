#include "graph/ops/accumulation.h"

#include <algorithm>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

absl::Status RunCumulative(const ops::Cumulative& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  const int64_t axis = ToVector<int64_t>(call.inputs[1])[0];
  SENNIT_RETURN_IF_ERROR(ops::CheckAxis(axis, input.rank()).status());
  Lanes lanes(input.shape(), axis);
  if (op.reverse) std::ranges::reverse(lanes.members);
  VisitWideType(input.type(), [&]<typename T>(T) {
    std::vector<T> elements = ToVector<T>(input);
    for (const int64_t start : lanes.starts) {
      T total = op.product ? 1 : 0;
      for (const int64_t member : lanes.members) {
        T& element = elements[start + member];
        const T before = total;
        total = op.product ? Times(total, element) : Plus(total, element);
        element = op.exclusive ? before : total;
      }
    }
    Store(elements, call.outputs[0]);
  });
  return absl::OkStatus();
}

void ToLogProbabilities(const Lanes& lanes, std::vector<double>& scores) {
  for (const int64_t start : lanes.starts) {
    auto top = Least<double>();
    for (const int64_t member : lanes.members) top = Larger(top, scores[start + member]);
    double sum = 0;
    for (const int64_t member : lanes.members) sum += std::exp(scores[start + member] -= top);
    for (const int64_t member : lanes.members) scores[start + member] -= std::log(sum);
  }
}

absl::Status RunClassLoss(const ops::ClassLoss& op, const Call& call) {
  using enum ops::ClassLoss::Input;
  using enum ops::ClassLoss::Reduction;
  const Ints labels = ToVector<int64_t>(call.inputs[kLabels]);
  const Lanes lanes(call.inputs[kScores].shape(), 1);
  std::vector<double> scores = ToVector<double>(call.inputs[kScores]);
  if (op.softmax) ToLogProbabilities(lanes, scores);
  if (call.outputs.size() > 1) Store(scores, call.outputs[1]);

  const int64_t classes = call.inputs[kScores].shape()[1];
  const std::vector<double> weights = call.has(kWeights) ? ToVector<double>(call.inputs[kWeights])
                                                         : std::vector<double>(classes, 1);
  std::vector<double> losses(labels.size());
  double total = 0;
  double total_weight = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const int64_t label = labels[i];
    if (label == op.ignored_label) continue;
    if (label < 0 || label >= classes) {
      return Invalid("expected a label in [0, %d), got %d", classes, label);
    }
    losses[i] = -scores[lanes.starts[i] + lanes.members[label]] * weights[label];
    total += losses[i];
    total_weight += weights[label];
  }
  if (op.reduction != kNone) losses = {op.reduction == kMean ? total / total_weight : total};
  Store(losses, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddAccumulation(Implementations& implementations) {
  AddEach(implementations, {"CumSum", "CumProd"}, RunCumulative);
  AddEach(implementations, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, RunClassLoss);
}

}  // namespace sennit::reference
