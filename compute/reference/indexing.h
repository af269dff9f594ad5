// Index arithmetic as lists of element offsets, so that an operator of any rank is one flat loop.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compute/reference/implementation.h"
#include "graph/ops/window.h"

namespace sennit::reference {

using Offsets = std::vector<int64_t>;

// In place of a coordinate or an offset: not in the tensor.
inline constexpr int64_t kOutside = -1;

// Row-major, in elements.
Shape Strides(const Shape& shape);

// The offsets in a tensor of `shape` of every combination of one coordinate per axis, last axis
// fastest. A combination with a coordinate outside its axis gives `kOutside`.
Offsets GridOffsets(const Shape& shape, std::span<const Ints> coordinates);
// The coordinates start, start + step and so on.
Ints Sequence(int64_t count, int64_t start = 0, int64_t step = 1);

// The dot product of `strides` with each index of `shape`, in row-major order.
Offsets StridedOffsets(const Shape& shape, const Shape& strides);
// For each element of `to`, the element of `from` that broadcasts to it.
Offsets BroadcastOffsets(const Shape& from, const Shape& to);
// For each element of the transposed tensor, where it is in `shape`.
Offsets TransposeOffsets(const Shape& shape, const Ints& permutation);
// For each output position of a window, the offset in an input plane that one tap reads. Taps are
// numbered in row-major order.
Offsets TapOffsets(const ops::WindowGeometry& geometry, int64_t tap);
// The product over the axes of one member, such as `&WindowAxis::kernel`.
int64_t WindowVolume(const ops::WindowGeometry& geometry, int64_t ops::WindowAxis::* member);

// A tensor as groups of elements that differ only along some axes. Element j of lane i is at
// `starts[i] + members[j]`.
struct Lanes {
  Lanes(const Shape& shape, const std::vector<bool>& along);
  // `axis` may be negative.
  Lanes(const Shape& shape, int64_t axis);

  Offsets starts;
  Offsets members;
};

template <typename T>
std::vector<T> Take(const std::vector<T>& elements, const Offsets& offsets, int64_t start = 0) {
  std::vector<T> taken(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) taken[i] = elements[start + offsets[i]];
  return taken;
}

template <typename T>
std::vector<T> BroadcastTo(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return ToVector<T>(tensor);
  return Take(ToVector<T>(tensor), BroadcastOffsets(tensor.shape(), shape));
}

// Element i of `to` becomes element `offsets[i]` of `from`, or is left alone for `kOutside`.
void CopyElements(const Tensor& from, const Offsets& offsets, const Tensor& to);
// Sets every element of `to` to the one element of `value`, which has the same type.
void Fill(const Tensor& value, const Tensor& to);

// The elements of an integer input; none if it is omitted.
inline Ints IntsOrEmpty(const Call& call, size_t input) {
  return call.has(input) ? ToVector<int64_t>(call.inputs[input]) : Ints();
}

}  // namespace sennit::reference
