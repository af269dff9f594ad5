// Axes and broadcasting, for shape rules and kernels.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/core/operator.h"

namespace sennit::ops {

// The position of an axis that has been checked. A negative axis counts from the end.
inline size_t AxisIndex(int64_t axis, size_t rank) {
  return static_cast<size_t>(axis < 0 ? axis + static_cast<int64_t>(rank) : axis);
}
// `AxisIndex`, refusing an axis outside [-rank, rank).
absl::StatusOr<size_t> CheckAxis(int64_t axis, size_t rank);
// Also refuses an axis that is named twice.
absl::StatusOr<std::vector<size_t>> CheckAxes(const Ints& axes, size_t rank);

// The position of an element along an axis. A negative index counts from the end.
absl::StatusOr<int64_t> CheckIndex(int64_t index, int64_t extent);
// How many of start, start + step and so on come before `end`. `step` is not 0.
uint64_t StepCount(int64_t start, int64_t end, int64_t step);

// NumPy's broadcasting.
absl::StatusOr<Dims> Broadcast(const Dims& a, const Dims& b);

// The checks below name the operand as `what`.
absl::Status CheckBroadcastsTo(std::string_view what, const Dims& dims, const Dims& target);
absl::Status CheckRank(std::string_view what, const Dims& dims, size_t rank);
absl::Status CheckMinRank(std::string_view what, const Dims& dims, size_t rank);
// These two accept an omitted input.
absl::Status CheckDims(std::string_view what, const ShapeContext& context, size_t input,
                       const Dims& expected);
absl::Status CheckOneElement(std::string_view what, const ShapeContext& context, size_t input);

// The elements of an input that lists integers, such as axes: none if it is omitted, and no list
// if they are not all numbers yet. Refuses a rank above 1.
absl::StatusOr<std::optional<Ints>> ListInput(std::string_view what, const ShapeContext& context,
                                              size_t input);
// The dimensions held by an input, or none if not even their count is known. Refuses a rank other
// than 1 and a number below `least`.
absl::StatusOr<std::optional<Dims>> ShapeInput(const ShapeContext& context, size_t input,
                                               int64_t least = 0);

// The elements of an input that is small enough to carry them: see `TensorInfo::values`.
std::optional<Dims> CarriedValues(const ShapeContext& context, size_t input);

// The element count of dimensions that are all numbers, for `Operator::Flops`.
inline double Volume(std::span<const Dim> dims) {
  return static_cast<double>(Product(dims).number());
}

}  // namespace sennit::ops
