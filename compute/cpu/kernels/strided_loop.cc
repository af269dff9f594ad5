#include "compute/cpu/kernels/strided_loop.h"

#include <ranges>

namespace sennit::cpu {
namespace {

// Aligned with the last axes of a shape of `rank`, and 0 along an axis that is repeated.
Shape BroadcastStrides(const Shape& shape, size_t rank) {
  Shape strides = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

}  // namespace

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

StridedLoop StridedLoop::Broadcasting(const Shape& shape, const Shape& a, const Shape& b) {
  const Shape of_a = BroadcastStrides(a, shape.size());
  const Shape of_b = BroadcastStrides(b, shape.size());
  StridedLoop loop;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    loop.Append({static_cast<size_t>(shape[axis]),
                 {static_cast<size_t>(of_a[axis]), static_cast<size_t>(of_b[axis])}});
  }
  return loop;
}

void StridedLoop::Append(const Axis& axis) {
  if (axis.extent == 1) return;
  const Offsets spans{axis.strides[0] * axis.extent, axis.strides[1] * axis.extent};
  if (!axes_.empty() && axes_.back().strides == spans) {
    axes_.back() = {axes_.back().extent * axis.extent, axis.strides};
  } else {
    axes_.push_back(axis);
  }
}

StridedLoop::Axis StridedLoop::TakeAxisWithStride(size_t operand, size_t stride) {
  for (size_t i = axes_.size(); i-- > 0;) {
    const Axis axis = axes_[i];
    if (axis.strides[operand] != stride) continue;
    axes_.erase(axes_.begin() + i);
    return axis;
  }
  return {};
}

StridedLoop::Axis StridedLoop::TakeInnermost() {
  if (axes_.empty()) return {};
  const Axis axis = axes_.back();
  axes_.pop_back();
  return axis;
}

size_t StridedLoop::count() const {
  size_t count = 1;
  for (const Axis& axis : axes_) count *= axis.extent;
  return count;
}

StridedLoop::Offsets StridedLoop::At(size_t index) const {
  Offsets offsets{};
  for (const Axis& axis : std::views::reverse(axes_)) {
    const size_t position = index % axis.extent;
    index /= axis.extent;
    offsets[0] += position * axis.strides[0];
    offsets[1] += position * axis.strides[1];
  }
  return offsets;
}

}  // namespace sennit::cpu
