#include "graph/passes/local_symbols.h"

#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/movement.h"

namespace sennit {

void LocalSymbols::Name(const Node& node) {
  for (const ValueId output : node.outputs) {
    std::optional<Dims>& dims = graph_.values[output].info.dims;
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if ((*dims)[axis].is_unknown()) (*dims)[axis] = Extent(node, axis, dims->size());
    }
  }
}

void LocalSymbols::Forget() {
  const size_t first = graph_.symbols.size();
  const size_t end = std::min(next_, Dim::kMaxSymbols);
  const auto forget = [&](Dim& dim) {
    for (size_t i = first; i < end && !dim.is_number() && !dim.is_unknown(); ++i) {
      if (!(dim / Dim::Symbol(i)).is_unknown()) dim = Dim();
    }
  };
  for (Value& value : graph_.values) {
    if (value.info.dims) std::ranges::for_each(*value.info.dims, forget);
    if (value.info.values) std::ranges::for_each(*value.info.values, forget);
  }
}

Dim LocalSymbols::Extent(const Node& node, size_t axis, size_t rank) {
  if (node.as<ops::Conv>() != nullptr && axis >= 2) return ConvolvedExtent(node, axis);
  if (node.as<ops::Slice>() != nullptr) return SlicedExtent(node, axis);
  if (node.as<ops::Binary>() != nullptr || node.as<ops::Where>() != nullptr ||
      node.as<ops::Expand>() != nullptr) {
    return BroadcastExtent(node, rank - axis);
  }
  return Fresh();
}

// The two branches of a residual block halve an image with different kernels.
Dim LocalSymbols::ConvolvedExtent(const Node& node, size_t axis) {
  const ops::Window& window = node.as<ops::Conv>()->window;
  const Dim input = (*graph_.info(node.inputs[ops::Conv::kInput]).dims)[axis];
  const Dim kernel = (*graph_.info(node.inputs[ops::Conv::kWeights]).dims)[axis];
  if (!kernel.is_number()) return Fresh();
  const ops::WindowAxis stated = window.StatedAxis(axis - 2, kernel.number());
  const int64_t growth =
      window.pads_to_same() ? -1 : stated.pad_begin + stated.pad_end - stated.reach();
  const auto known = std::ranges::find_if(strided_, [&](const Strided& other) {
    return other.input == input && other.growth == growth && other.stride == stated.stride;
  });
  if (known != strided_.end()) return known->output;
  const Dim output = Fresh();
  if (!output.is_unknown()) strided_.push_back({input, growth, stated.stride, output});
  return output;
}

// Notes table[:length], as transformers take their positions and causal masks, and x[-1:].
Dim LocalSymbols::SlicedExtent(const Node& node, size_t axis) {
  const auto only_value = [&](ops::Slice::Input index, Dim omitted) {
    if (node.input(index) == kNoValue) return omitted;
    const std::optional<Dims>& values = graph_.info(node.inputs[index]).values;
    return values && values->size() == 1 ? values->front() : Dim();
  };
  const Dims& table = *graph_.info(node.inputs[ops::Slice::kInput]).dims;
  const Dim sliced_axis = only_value(ops::Slice::kAxes, 0);
  const Dim length = only_value(ops::Slice::kEnds, Dim());
  const Dim extent = Fresh();
  if (!extent.symbol() || !sliced_axis.is_number() ||
      ops::AxisIndex(sliced_axis.number(), table.size()) != axis ||
      only_value(ops::Slice::kSteps, 1) != 1) {
    return extent;
  }
  const Dim start = only_value(ops::Slice::kStarts, Dim());
  const Tensor& end = graph_.info(node.inputs[ops::Slice::kEnds]).constant;
  if (start == 0 && length.symbol() && table[axis].is_number() && table[axis] != 0) {
    lengths_[*extent.symbol()] = length;
  } else if (start == -1 && end && ToVector<int64_t>(end)[0] >= kMaxElements) {
    lengths_[*extent.symbol()] = table[axis];
  }
  return extent;
}

// min(size, length) and length broadcast to length or not at all, for any size from 1 up.
Dim LocalSymbols::BroadcastExtent(const Node& node, size_t from_end) {
  std::vector<Dim> extents;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const TensorInfo& info = graph_.info(node.inputs[i]);
    const bool is_shape = i == 1 && node.as<ops::Expand>() != nullptr;
    const std::optional<Dims>& dims = is_shape ? info.values : info.dims;
    if (!dims) return Fresh();
    if (from_end <= dims->size()) extents.push_back((*dims)[dims->size() - from_end]);
  }
  for (const Dim length : extents) {
    const auto gives_way = [&](Dim other) {
      const auto cut = other.symbol() ? lengths_.find(*other.symbol()) : lengths_.end();
      return other == 1 || other == length || (cut != lengths_.end() && cut->second == length);
    };
    if (std::ranges::all_of(extents, gives_way)) return length;
  }
  return Fresh();
}

}  // namespace sennit
