// The sliding window of convolution and pooling. Tensors are [N, C, spatial...].
#pragma once

#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "graph/core/attributes.h"
#include "graph/core/dim.h"

namespace sennit::ops {

// One spatial axis with nothing left implicit. In ceil mode the last window may reach past
// `pad_end`. In a transposed convolution the two sides swap roles: tap k of input i is added to
// output `Position(i, k)`, and the pads may be negative.
struct WindowAxis {
  // The input coordinate that a tap reads. It is padding unless it lies in [0, input).
  int64_t Position(int64_t output_index, int64_t tap) const {
    return (output_index * stride) - pad_begin + (tap * dilation);
  }
  // The distance from the first tap to the last, inclusive.
  int64_t reach() const { return ((kernel - 1) * dilation) + 1; }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
};

using WindowGeometry = absl::InlinedVector<WindowAxis, 3>;

// The attributes as stated: any list may be empty. Kernels use the operator's `Geometry` instead.
struct Window {
  enum class AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };

  Window() = default;
  // Reads all but the last two members, which only pooling has.
  explicit Window(AttributeReader& attributes);

  // Refuses an input of rank below 3, and lists that do not fit its number of spatial axes.
  absl::Status CheckRank(const Dims& input) const;
  // The output's spatial dimensions, after `CheckRank`. `kernel` has one entry per spatial axis.
  absl::StatusOr<Dims> OutputDims(const Dims& input, std::span<const Dim> kernel) const;
  // For shapes that `OutputDims` has accepted.
  WindowGeometry Resolve(const Shape& input, std::span<const int64_t> kernel) const;
  // Stride, dilation and stated pads of a spatial axis, with defaults filled in.
  WindowAxis StatedAxis(size_t axis, int64_t kernel) const;
  bool pads_to_same() const {
    return auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower;
  }
  // Divides `total` between the two ends of `axis` as `auto_pad` says.
  void SplitPadding(int64_t total, WindowAxis& axis) const;

  Ints kernel_shape;
  Ints strides;
  Ints dilations;
  // All the beginnings, then all the ends.
  Ints pads;
  AutoPad auto_pad = AutoPad::kNotSet;
  bool ceil_mode = false;
  // A window that is longer than the padded input by less than a stride still gives one output, as
  // in ONNX Runtime. Text recognisers depend on it for short images.
  bool may_overhang = false;
};

// Far above any real kernel, stride, dilation or pad, and low enough to rule out overflow.
inline constexpr int64_t kMaxWindowValue = int64_t{1} << 22;

// An optional list attribute whose entries must lie in [least, kMaxWindowValue].
Ints ReadWindowList(AttributeReader& attributes, std::string_view name, int64_t least);
// Refuses a list that is neither empty nor of `size` entries.
absl::Status CheckWindowList(std::string_view name, const Ints& list, size_t size);

}  // namespace sennit::ops
