#include "graph/ops/normalisation.h"

#include <algorithm>
#include <cmath>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

// Replaces each lane along `axis` by what `change` makes of it.
template <typename Change>
absl::Status MapLanes(const Call& call, int64_t axis, const Change& change) {
  std::vector<double> elements = ToVector<double>(call.inputs[0]);
  const Lanes lanes(call.inputs[0].shape(), axis);
  for (const int64_t start : lanes.starts) {
    const std::vector<double> lane = change(Take(elements, lanes.members, start));
    for (size_t i = 0; i < lane.size(); ++i) elements[start + lanes.members[i]] = lane[i];
  }
  Store(elements, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunLrn(const ops::Lrn& op, const Call& call) {
  return MapLanes(call, 1, [&](const std::vector<double>& x) {
    const auto channels = static_cast<int64_t>(x.size());
    std::vector<double> y(channels);
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t first = std::max<int64_t>(c - ((op.size - 1) / 2), 0);
      const int64_t last = std::min(c + (op.size / 2), channels - 1);
      double squares = 0;
      for (int64_t i = first; i <= last; ++i) squares += x[i] * x[i];
      y[c] =
          x[c] / std::pow(op.bias + (op.alpha * squares / static_cast<double>(op.size)), op.beta);
    }
    return y;
  });
}

absl::Status RunSoftmax(const ops::Softmax& op, const Call& call) {
  return MapLanes(call, op.axis, [&](const std::vector<double>& x) {
    const auto largest = std::max_element(x.begin(), x.end());
    std::vector<double> y(x.size());
    if (op.kind == ops::Softmax::Kind::kHardmax) {
      y[largest - x.begin()] = 1;
      return y;
    }
    double sum = 0;
    for (const double element : x) sum += std::exp(element - *largest);
    for (size_t i = 0; i < x.size(); ++i) {
      const double shifted = x[i] - *largest;
      y[i] = op.kind == ops::Softmax::Kind::kSoftmax ? std::exp(shifted) / sum
                                                     : shifted - std::log(sum);
    }
    return y;
  });
}

}  // namespace

void AddNormalisation(Implementations& implementations) {
  implementations.Add("LRN", RunLrn);
  AddEach(implementations, {"Softmax", "LogSoftmax", "Hardmax"}, RunSoftmax);
}

}  // namespace sennit::reference
