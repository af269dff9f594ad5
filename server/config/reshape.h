// A tensor that has one shape for clients and another in the model.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "graph/core/tensor.h"

namespace sennit::server {

// In a config's shapes: an axis of any size.
inline constexpr int64_t kAnySize = -1;

// Axes of any size keep their sizes and their order.
struct Reshape {
  // The two have as many axes of any size, and as many elements before, between and after them.
  bool KeepsElements() const;
  // Needs `KeepsElements`. Fails unless the tensor has the shape `from`. Copies nothing.
  absl::StatusOr<Tensor> Apply(const Tensor& tensor) const;

  // With 1 for `kAnySize`, both pass `CheckShape`.
  Shape from;
  Shape to;
};

}  // namespace sennit::server
