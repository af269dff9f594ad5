#include "server/config/reshape.h"

#include <algorithm>
#include <utility>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

// The element counts of the runs of fixed axes, which axes of any size separate.
Shape FixedRuns(const Shape& shape) {
  Shape runs = {1};
  for (const int64_t extent : shape) {
    if (extent == kAnySize) {
      runs.push_back(1);
    } else {
      runs.back() *= extent;
    }
  }
  return runs;
}

}  // namespace

bool Reshape::KeepsElements() const { return FixedRuns(from) == FixedRuns(to); }

absl::StatusOr<Tensor> Reshape::Apply(const Tensor& tensor) const {
  const auto fits = [](int64_t wanted, int64_t got) { return wanted == kAnySize || wanted == got; };
  if (!std::ranges::equal(from, tensor.shape(), fits)) {
    return Invalid("the config reshapes it from %s, but it has shape %s", ToString(from),
                   ToString(tensor.shape()));
  }
  Shape shape = to;
  auto* free_axis = shape.begin();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != kAnySize) continue;
    free_axis = std::find(free_axis, shape.end(), kAnySize);
    *free_axis = tensor.shape()[axis];
  }
  return tensor.Reshaped(std::move(shape));
}

}  // namespace sennit::server
