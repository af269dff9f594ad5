#include "graph/ops/window.h"

#include <algorithm>

#include "graph/ops/axes.h"

namespace sennit::ops {
namespace {

// The output extent is negative if no window fits.
WindowAxis ResolveWindowAxis(const Window& window, size_t index, int64_t input, int64_t kernel) {
  WindowAxis axis = window.StatedAxis(index, kernel);
  axis.input = input;
  if (window.pads_to_same()) {
    axis.output = (input + axis.stride - 1) / axis.stride;
    const int64_t covered = ((axis.output - 1) * axis.stride) + axis.reach();
    window.SplitPadding(std::max<int64_t>(covered - input, 0), axis);
    return axis;
  }
  const int64_t travel = input + axis.pad_begin + axis.pad_end - axis.reach() +
                         (window.ceil_mode ? axis.stride - 1 : 0);
  const int64_t least_travel = window.may_overhang && !window.ceil_mode ? 1 - axis.stride : 0;
  axis.output = travel < least_travel ? -1 : (travel / axis.stride) + 1;
  // Ceil mode drops a last window that would start after the input.
  if (window.ceil_mode && axis.Position(axis.output - 1, 0) >= input) --axis.output;
  return axis;
}

Dim SymbolicWindowOutput(const Window& window, size_t index, Dim input, Dim kernel) {
  const WindowAxis axis = window.StatedAxis(index, kernel.is_number() ? kernel.number() : 1);
  if (axis.stride != 1) return {};
  const bool keeps_extent = kernel.is_number() && axis.pad_begin + axis.pad_end + 1 == axis.reach();
  return window.pads_to_same() || keeps_extent ? input : Dim();
}

}  // namespace

Ints ReadWindowList(AttributeReader& attributes, std::string_view name, int64_t least) {
  Ints list = attributes.Get<Ints>(name);
  for (const int64_t entry : list) {
    if (entry >= least && entry <= kMaxWindowValue) continue;
    attributes.Fail(
        Invalid("expected '%s' in [%d, %d], got %d", name, least, kMaxWindowValue, entry));
    break;
  }
  return list;
}

absl::Status CheckWindowList(std::string_view name, const Ints& list, size_t size) {
  if (list.empty() || list.size() == size) return absl::OkStatus();
  return Invalid("expected %d entries in '%s', got %d", size, name, list.size());
}

Window::Window(AttributeReader& attributes)
    : kernel_shape(ReadWindowList(attributes, "kernel_shape", 1)),
      strides(ReadWindowList(attributes, "strides", 1)),
      dilations(ReadWindowList(attributes, "dilations", 1)),
      pads(ReadWindowList(attributes, "pads", 0)),
      auto_pad(attributes.Choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::kNotSet},
                                                       {"SAME_UPPER", AutoPad::kSameUpper},
                                                       {"SAME_LOWER", AutoPad::kSameLower},
                                                       {"VALID", AutoPad::kValid}})) {}

absl::Status Window::CheckRank(const Dims& input) const {
  SENNIT_RETURN_IF_ERROR(CheckMinRank("an input", input, 3));
  const size_t axes = input.size() - 2;
  SENNIT_RETURN_IF_ERROR(CheckWindowList("kernel_shape", kernel_shape, axes));
  SENNIT_RETURN_IF_ERROR(CheckWindowList("strides", strides, axes));
  SENNIT_RETURN_IF_ERROR(CheckWindowList("dilations", dilations, axes));
  return CheckWindowList("pads", pads, 2 * axes);
}

absl::StatusOr<Dims> Window::OutputDims(const Dims& input, std::span<const Dim> kernel) const {
  Dims output;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const Dim extent = input[i + 2];
    if (!extent.is_number() || !kernel[i].is_number()) {
      output.push_back(SymbolicWindowOutput(*this, i, extent, kernel[i]));
      continue;
    }
    const WindowAxis axis = ResolveWindowAxis(*this, i, extent.number(), kernel[i].number());
    if (axis.output < 0) {
      return Invalid("expected axis %d of input %s to span the window's %d once padded, got %d",
                     i + 2, ToString(input), axis.reach(),
                     axis.input + axis.pad_begin + axis.pad_end);
    }
    output.emplace_back(axis.output);
  }
  return output;
}

WindowGeometry Window::Resolve(const Shape& input, std::span<const int64_t> kernel) const {
  WindowGeometry geometry;
  for (size_t i = 0; i < kernel.size(); ++i) {
    geometry.push_back(ResolveWindowAxis(*this, i, input[i + 2], kernel[i]));
  }
  return geometry;
}

WindowAxis Window::StatedAxis(size_t axis, int64_t kernel) const {
  return {.kernel = kernel,
          .stride = strides.empty() ? 1 : strides[axis],
          .dilation = dilations.empty() ? 1 : dilations[axis],
          .pad_begin = pads.empty() ? 0 : pads[axis],
          .pad_end = pads.empty() ? 0 : pads[axis + (pads.size() / 2)]};
}

void Window::SplitPadding(int64_t total, WindowAxis& axis) const {
  // A negative total lengthens a transposed convolution's output, and only at its end.
  axis.pad_begin = std::max<int64_t>(auto_pad == AutoPad::kSameUpper ? total : total + 1, 0) / 2;
  axis.pad_end = total - axis.pad_begin;
}

}  // namespace sennit::ops
