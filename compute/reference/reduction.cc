#include "graph/ops/reduction.h"

#include <cmath>
#include <numeric>

#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ReduceFunction = ops::Reduce::Function;

double LogSumExp(const std::vector<double>& lane) {
  const double largest = std::accumulate(lane.begin(), lane.end(), Least<double>(), Larger<double>);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double x : lane) sum += std::exp(x - largest);
  return largest + std::log(sum);
}

template <typename T>
T ReduceLane(ReduceFunction function, const std::vector<T>& lane) {
  using enum ops::Reduce::Function;
  const auto fold = [&](T start, T (*step)(T, T)) {
    return std::accumulate(lane.begin(), lane.end(), start, step);
  };
  const auto add_square = [](T sum, T x) { return Plus(sum, Times(x, x)); };
  if constexpr (std::is_floating_point_v<T>) {
    if (function == kL2) return std::sqrt(fold(0, add_square));
    if (function == kLogSum) return std::log(fold(0, Plus<T>));
    if (function == kLogSumExp) return LogSumExp(lane);
  }
  if (function == kProd) return fold(1, Times<T>);
  if (function == kMin) return fold(Greatest<T>(), Smaller<T>);
  if (function == kMax) return fold(Least<T>(), Larger<T>);
  if (function == kL1) return fold(0, [](T sum, T x) { return Plus(sum, Magnitude(x)); });
  if (function == kSumSquare) return fold(0, add_square);
  const T sum = fold(0, Plus<T>);
  return function == kMean ? sum / static_cast<T>(lane.size()) : sum;
}

// Integers are reduced as doubles where the result is not whole. So are empty lanes, whose mean is
// 0 / 0 and whose infinite extremes saturate to the ends of the type.
DataType ReductionType(ReduceFunction function, const Tensor& input) {
  using enum ops::Reduce::Function;
  const bool real = function == kL2 || function == kLogSum || function == kLogSumExp;
  const bool empty = input.element_count() == 0 && input.type() != DataType::kBool;
  return real || empty ? DataType::kFloat64 : input.type();
}

absl::Status RunReduce(const ops::Reduce& op, const Call& call) {
  const Tensor& input = call.inputs[0];
  const Lanes lanes(input.shape(), op.ReducedAxes(input.rank(), IntsOrEmpty(call, 1)));
  VisitWideType(ReductionType(op.function, input), [&]<typename T>(T) {
    const std::vector<T> x = ToVector<T>(input);
    std::vector<T> y;
    y.reserve(lanes.starts.size());
    for (const int64_t start : lanes.starts)
      y.push_back(ReduceLane(op.function, Take(x, lanes.members, start)));
    Store(y, call.outputs[0]);
  });
  return absl::OkStatus();
}

// NaN beats every number.
template <typename T>
int64_t ExtremeIndex(const ops::ArgExtreme& op, const std::vector<T>& lane) {
  const auto beats = [&](T a, T b) {
    return !std::isnan(b) && (std::isnan(a) || (op.largest ? a > b : a < b));
  };
  size_t best = 0;
  for (size_t i = 1; i < lane.size(); ++i) {
    if (op.select_last_index ? !beats(lane[best], lane[i]) : beats(lane[i], lane[best])) best = i;
  }
  return static_cast<int64_t>(best);
}

absl::Status RunArgExtreme(const ops::ArgExtreme& op, const Call& call) {
  const Lanes lanes(call.inputs[0].shape(), op.axis);
  Ints indices;
  VisitWideType(call.inputs[0].type(), [&]<typename T>(T) {
    const std::vector<T> x = ToVector<T>(call.inputs[0]);
    for (const int64_t start : lanes.starts)
      indices.push_back(ExtremeIndex(op, Take(x, lanes.members, start)));
  });
  Store(indices, call.outputs[0]);
  return absl::OkStatus();
}

}  // namespace

void AddReductions(Implementations& implementations) {
  AddEach(implementations,
          {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin", "ReduceMax", "ReduceL1",
           "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"},
          RunReduce);
  AddEach(implementations, {"ArgMax", "ArgMin"}, RunArgExtreme);
}

}  // namespace sennit::reference
