#include "compute/opencl/movement/walk.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "compute/reference/indexing.h"

namespace sennit::opencl {
namespace {

template <size_t kLength, size_t kLists>
Argument AsIntArrays(const std::array<Shape, kLists>& lists) {
  std::array<std::array<cl_int, kLength>, kLists> arrays{};
  for (size_t i = 0; i < kLists; ++i) std::ranges::copy(lists[i], arrays[i].begin());
  return Argument::Bits(arrays);
}

}  // namespace

std::string_view BitsType(size_t size) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"uchar", "ushort", "uint", "ulong", "uint4"});
  return kNames[std::countr_zero(size)];
}

Shape BroadcastSteps(const Shape& shape, size_t rank) {
  const Shape dense = reference::Strides(shape);
  Shape steps(rank);
  for (size_t back = 1; back <= std::min(rank, shape.size()); ++back) {
    if (shape[shape.size() - back] != 1) steps[rank - back] = dense[shape.size() - back];
  }
  return steps;
}

Walk::Walk(const Shape& shape, const std::vector<Shape>& strides) : operands_(strides.size()) {
  for (size_t i = 0; i < shape.size(); ++i) {
    Axis axis{shape[i]};
    for (const Shape& operand : strides) axis.strides.push_back(operand[i]);
    Append(axis);
  }
}

void Walk::Append(const Axis& axis) {
  if (axis.extent == 1) return;
  Shape spans = axis.strides;
  for (int64_t& span : spans) span *= axis.extent;
  if (!axes_.empty() && axes_.back().strides == spans) {
    axes_.back() = {axes_.back().extent * axis.extent, axis.strides};
  } else {
    axes_.push_back(axis);
  }
}

Walk::Axis Walk::TakeAdjacent(size_t operand) {
  for (size_t i = axes_.size(); i-- > 0;) {
    if (axes_[i].strides[operand] != 1) continue;
    Axis axis = std::move(axes_[i]);
    axes_.erase(axes_.begin() + i);
    return axis;
  }
  return {1, Shape(operands_)};
}

int64_t Walk::Widen(size_t element_size, int64_t first) {
  Shape only_first(operands_);
  only_first[0] = 1;
  if (axes_.empty() || axes_.back().strides != only_first) return 1;
  const std::span outer = std::span(axes_).first(axes_.size() - 1);
  uint64_t multiples = (kWidestAccess / element_size) | first | axes_.back().extent;
  for (const Axis& axis : outer) multiples |= axis.strides[0];
  const int64_t factor = int64_t{1} << std::countr_zero(multiples);
  for (Axis& axis : outer) axis.strides[0] /= factor;
  axes_.back().extent /= factor;
  return factor;
}

bool Walk::TryStepping(int64_t lanes) {
  if (axes_.empty() || axes_.back().extent % lanes != 0) return false;
  axes_.back().extent /= lanes;
  for (int64_t& stride : axes_.back().strides) stride *= lanes;
  return true;
}

int64_t Walk::count() const {
  int64_t count = 1;
  for (const Axis& axis : axes_) count *= axis.extent;
  return count;
}

ProgramSpec Walk::Program(std::string_view file) const {
  ProgramSpec program({"movement/walk.cl", file});
  program.Define("AXES", static_cast<int64_t>(capacity()));
  return program;
}

// The multiplier is the low 32 bits of 2^(32 + shift) / extent, rounded up.
Argument Walk::Extents() const {
  Shape extents;
  for (const Axis& axis : std::views::reverse(axes_)) extents.push_back(axis.extent);
  extents.resize(capacity(), 1);
  Shape multipliers;
  Shape shifts;
  for (const uint64_t extent : extents) {
    shifts.push_back(std::bit_width(extent - 1));
    multipliers.push_back((((std::bit_ceil(extent) - extent) << 32) / extent) + 1);
  }
  return Lists<3>({extents, multipliers, shifts});
}

Argument Walk::Strides(size_t operand) const {
  Shape strides;
  for (const Axis& axis : std::views::reverse(axes_)) strides.push_back(axis.strides[operand]);
  return List(strides);
}

Argument Walk::List(const Shape& values) const { return Lists<1>({values}); }

size_t Walk::capacity() const {
  return std::max(axes_.size(), reserved_) <= kUsualAxes ? kUsualAxes : kMaxRank;
}

template <size_t kLists>
Argument Walk::Lists(const std::array<Shape, kLists>& lists) const {
  return capacity() == kUsualAxes ? AsIntArrays<kUsualAxes>(lists) : AsIntArrays<kMaxRank>(lists);
}

}  // namespace sennit::opencl
