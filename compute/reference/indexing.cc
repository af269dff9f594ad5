#include "compute/reference/indexing.h"

#include <cstring>

#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

std::vector<bool> OnlyAxis(size_t rank, int64_t axis) {
  std::vector<bool> along(rank);
  along[ops::AxisIndex(axis, rank)] = true;
  return along;
}

}  // namespace

Shape Strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Offsets GridOffsets(const Shape& shape, std::span<const Ints> coordinates) {
  Offsets offsets = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Offsets longer;
    longer.reserve(offsets.size() * coordinates[axis].size());
    for (const int64_t outer : offsets) {
      for (const int64_t at : coordinates[axis]) {
        const bool inside = outer != kOutside && at >= 0 && at < shape[axis];
        longer.push_back(inside ? (outer * shape[axis]) + at : kOutside);
      }
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Ints Sequence(int64_t count, int64_t start, int64_t step) {
  Ints sequence(count);
  for (int64_t i = 0; i < count; ++i) sequence[i] = start + (i * step);
  return sequence;
}

Offsets StridedOffsets(const Shape& shape, const Shape& strides) {
  Offsets offsets(ElementCount(shape));
  if (offsets.empty()) return offsets;
  // Each axis, last first, repeats the block that the axes after it have filled.
  int64_t block = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t i = block; i < block * shape[axis]; ++i)
      offsets[i] = offsets[i - block] + strides[axis];
    block *= shape[axis];
  }
  return offsets;
}

Offsets BroadcastOffsets(const Shape& from, const Shape& to) {
  Shape strides = Strides(from);
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return StridedOffsets(to, strides);
}

Offsets TransposeOffsets(const Shape& shape, const Ints& permutation) {
  const Shape strides = Strides(shape);
  Shape permuted_shape;
  Shape permuted_strides;
  for (const int64_t axis : permutation) {
    permuted_shape.push_back(shape[axis]);
    permuted_strides.push_back(strides[axis]);
  }
  return StridedOffsets(permuted_shape, permuted_strides);
}

Offsets TapOffsets(const ops::WindowGeometry& geometry, int64_t tap) {
  Shape plane(geometry.size());
  std::vector<Ints> coordinates(geometry.size());
  for (size_t i = geometry.size(); i-- > 0;) {
    const ops::WindowAxis& axis = geometry[i];
    plane[i] = axis.input;
    coordinates[i] = Sequence(axis.output, axis.Position(0, tap % axis.kernel), axis.stride);
    tap /= axis.kernel;
  }
  return GridOffsets(plane, coordinates);
}

int64_t WindowVolume(const ops::WindowGeometry& geometry, int64_t ops::WindowAxis::* member) {
  int64_t volume = 1;
  for (const ops::WindowAxis& axis : geometry) volume *= axis.*member;
  return volume;
}

Lanes::Lanes(const Shape& shape, const std::vector<bool>& along) {
  Shape outer = shape;
  Shape inner = shape;
  for (size_t i = 0; i < shape.size(); ++i) (along[i] ? outer : inner)[i] = 1;
  starts = StridedOffsets(outer, Strides(shape));
  members = StridedOffsets(inner, Strides(shape));
}

Lanes::Lanes(const Shape& shape, int64_t axis) : Lanes(shape, OnlyAxis(shape.size(), axis)) {}

void CopyElements(const Tensor& from, const Offsets& offsets, const Tensor& to) {
  const size_t size = ElementSize(to.type());
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] == kOutside) continue;
    std::memcpy(&to.bytes()[i * size], &from.bytes()[offsets[i] * size], size);
  }
}

void Fill(const Tensor& value, const Tensor& to) {
  const size_t size = ElementSize(to.type());
  for (size_t at = 0; at < to.bytes().size(); at += size) {
    std::memcpy(&to.bytes()[at], value.bytes().data(), size);
  }
}

}  // namespace sennit::reference
