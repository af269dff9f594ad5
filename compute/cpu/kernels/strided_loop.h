// A nest of loops that steps through two operands at once.
#pragma once

#include <array>
#include <cstddef>

#include "absl/container/inlined_vector.h"
#include "graph/core/tensor.h"

namespace sennit::cpu {

class StridedLoop {
 public:
  // In elements, one for each operand.
  using Offsets = std::array<size_t, 2>;

  struct Axis {
    size_t extent = 1;
    Offsets strides = {};
  };

  // Over the elements of `shape` in order, for two dense operands that broadcast to it.
  static StridedLoop Broadcasting(const Shape& shape, const Shape& a, const Shape& b);

  // Adds an innermost axis. One of size 1 is dropped, and one that continues the last joins it.
  void Append(const Axis& axis);
  // Removes the innermost axis along which `operand` has this stride, or returns one of size 1.
  Axis TakeAxisWithStride(size_t operand, size_t stride);
  // Removes the innermost axis, or returns one of size 1.
  Axis TakeInnermost();

  size_t count() const;
  Offsets At(size_t index) const;

 private:
  absl::InlinedVector<Axis, 6> axes_;
};

// The strides of a dense tensor.
Shape DenseStrides(const Shape& shape);

}  // namespace sennit::cpu
