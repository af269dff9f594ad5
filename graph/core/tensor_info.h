// What is known of a tensor before it is computed.
#pragma once

#include <optional>
#include <span>

#include "graph/core/dim.h"
#include "graph/core/tensor.h"

namespace sennit {

// Integer tensors of rank 0 or 1 carry their values through shape rules up to this length.
inline constexpr int64_t kMaxCarriedValues = 64;

struct TensorInfo {
  static TensorInfo Constant(Tensor tensor);

  // Empty unless every dimension is a number.
  std::optional<Shape> shape() const { return dims ? ToShape(*dims) : std::nullopt; }
  bool has_rank(size_t rank) const { return dims && dims->size() == rank; }
  // `values` as a tensor if all are numbers, and otherwise no tensor.
  Tensor CarriedTensor() const;

  DataType type = DataType::kUndefined;
  // Empty if even the rank is unknown.
  std::optional<Dims> dims;
  // The elements of a small INT32 or INT64 tensor, such as the result of Shape.
  std::optional<Dims> values;
  // Set if every element is known.
  Tensor constant;
};

// For the outputs of a shape rule that was given numbers: fails if a dimension is not one, which
// means that its arithmetic overflowed.
absl::Status CheckNumericShapes(std::span<const TensorInfo> outputs);

}  // namespace sennit
