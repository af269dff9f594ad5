// How a kernel finds, from the number of an element, its place in several strided operands.
#pragma once

#include <vector>

#include "compute/opencl/launch.h"
#include "graph/core/tensor.h"

namespace sennit::opencl {

// The bytes that one work-item should move at a time.
inline constexpr size_t kWidestAccess = 16;

// The unsigned OpenCL type of 1, 2, 4, 8 or 16 bytes.
std::string_view BitsType(size_t size);

// The steps, in elements, by which a dense tensor follows the axes of a shape of `rank` that it
// broadcasts to.
Shape BroadcastSteps(const Shape& shape, size_t rank);

// A nest of at most `kMaxRank` loops, none of them empty. walk.cl is the device's side.
class Walk {
 public:
  struct Axis {
    int64_t extent = 1;
    // In elements, one for each operand.
    Shape strides;
  };

  explicit Walk(size_t operands) : operands_(operands) {}
  // Over `shape`, with each operand's strides along its axes.
  Walk(const Shape& shape, const std::vector<Shape>& strides);

  // Adds an innermost axis. One of size 1 is dropped, and one that continues the last joins it.
  void Append(const Axis& axis);
  // Adds an innermost axis, whose positions the kernel needs as they are.
  void AppendApart(Axis axis) { axes_.push_back(std::move(axis)); }
  // Removes the innermost axis along which `operand` has a stride of 1, or returns one of size 1.
  Axis TakeAdjacent(size_t operand);

  // Regroups the elements into the largest units that are aligned in operand 0, which starts at
  // element `first`, and that no other operand tells apart. Returns the elements in a unit.
  int64_t Widen(size_t element_size, int64_t first = 0);
  // Visits every `lanes`th element, if that leaves none out of a group along the innermost axis.
  bool TryStepping(int64_t lanes);

  int64_t count() const;

  // Makes the arguments long enough for `count` axes.
  void Reserve(size_t count) { reserved_ = count; }
  // A program of walk.cl and `file`.
  ProgramSpec Program(std::string_view file) const;
  // The `Walk` of walk.cl.
  Argument Extents() const;
  // `Axes` of walk.cl.
  Argument Strides(size_t operand) const;
  Argument List(const Shape& values) const;

 private:
  // Few walks have more axes, so few devices ever build a second program.
  static constexpr size_t kUsualAxes = 4;

  size_t capacity() const;
  template <size_t kLists>
  Argument Lists(const std::array<Shape, kLists>& lists) const;

  size_t operands_;
  size_t reserved_ = 0;
  // Outermost first.
  std::vector<Axis> axes_;
};

}  // namespace sennit::opencl
