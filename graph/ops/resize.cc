// Extents and coordinates are computed in single precision and in ONNX Runtime's order. With a
// scale such as 0.7, anything more exact rounds some of them the other way.
#include "graph/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

struct ResizedAxis {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  // The output's extent before it is rounded down.
  float exact_output = 0;
  float roi_start = 0;
  float roi_end = 1;
};

std::vector<size_t> ResizedAxisIndices(const Resize& op, size_t rank) {
  std::vector<size_t> indices(op.axes.empty() ? rank : op.axes.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] = op.axes.empty() ? i : AxisIndex(op.axes[i], rank);
  }
  return indices;
}

// Unknown past the limit on elements.
Dim WholeExtent(float extent) {
  return extent <= static_cast<float>(kMaxElements) ? Dim(static_cast<int64_t>(extent)) : Dim();
}

Dim ScaledExtent(Dim input, float scale) {
  if (scale == std::floor(scale)) return input * WholeExtent(scale);
  return input.is_number() ? WholeExtent(scale * static_cast<float>(input.number())) : Dim();
}

float ExtentRatio(int64_t output, int64_t input) {
  return input == 0 ? 1 : static_cast<float>(output) / static_cast<float>(input);
}

// The one scale of all resized axes, for a policy that keeps the aspect ratio.
float AspectScale(const Resize& op, std::span<const int64_t> extents,
                  std::span<const int64_t> sizes) {
  float scale = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const float ratio = ExtentRatio(sizes[i], extents[i]);
    const bool not_larger = op.aspect_policy == Resize::AspectPolicy::kNotLarger;
    if (i == 0 || (not_larger ? ratio < scale : ratio > scale)) scale = ratio;
  }
  return scale;
}

Dim AspectExtent(int64_t input, float scale) {
  return WholeExtent(std::round(scale * static_cast<float>(input)));
}

// `extents` and the result cover the resized axes only.
absl::StatusOr<Dims> ExtentsFromScales(const Dims& extents, const Tensor& scales) {
  Dims output(extents.size());
  for (size_t i = 0; scales && i < output.size(); ++i) {
    const float scale = scales.elements<float>()[i];
    if (!std::isfinite(scale) || scale <= 0) {
      return Invalid("expected finite scales above 0, got %g", scale);
    }
    output[i] = ScaledExtent(extents[i], scale);
  }
  return output;
}

absl::StatusOr<Dims> ExtentsFromSizes(const Resize& op, const Dims& extents,
                                      const ShapeContext& context) {
  SENNIT_ASSIGN_OR_RETURN(const std::optional<Dims> sizes, ShapeInput(context, Resize::kSizes));
  Dims output(extents.size());
  if (!sizes) return output;
  if (op.aspect_policy == Resize::AspectPolicy::kStretch) return *sizes;
  const std::optional<Shape> from = ToShape(extents);
  const std::optional<Shape> to = ToShape(*sizes);
  if (!from || !to) return output;
  const float scale = AspectScale(op, *from, *to);
  for (size_t i = 0; i < output.size(); ++i) output[i] = AspectExtent((*from)[i], scale);
  return output;
}

absl::StatusOr<Dims> ResizedExtents(const Resize& op, const Dims& extents,
                                    const ShapeContext& context) {
  const auto count = [&](size_t input) {
    return context.has(input) ? Product(context.dims(input)) : Dim(0);
  };
  const Dim entries = std::ssize(extents);
  if (op.coordinates == Resize::Coordinates::kCropAndResize && count(Resize::kRoi) != 0) {
    SENNIT_RETURN_IF_ERROR(CheckDims("'roi'", context, Resize::kRoi, {entries * 2}));
  }
  const bool scaled = count(Resize::kScales) != 0;
  const bool sized = count(Resize::kSizes) != 0;
  if (!scaled && !sized) return Invalid("expected 'scales' or 'sizes', got neither");
  if (scaled && sized) {
    // One of them may yet turn out to be empty.
    if (!(count(Resize::kScales) * count(Resize::kSizes)).is_number()) return Dims(extents.size());
    return Invalid("expected 'scales' or 'sizes', got both");
  }
  if (scaled) {
    SENNIT_RETURN_IF_ERROR(CheckDims("'scales'", context, Resize::kScales, {entries}));
    return ExtentsFromScales(extents, context.constant(Resize::kScales));
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("'sizes'", context, Resize::kSizes, {entries}));
  return ExtentsFromSizes(op, extents, context);
}

std::vector<ResizedAxis> ResolveResizedAxes(const Resize& op, const Shape& input, const Floats& roi,
                                            const Floats& scales, const Ints& sizes) {
  std::vector<ResizedAxis> resolved;
  for (const int64_t extent : input) resolved.push_back({.input = extent, .output = extent});
  const std::vector<size_t> indices = ResizedAxisIndices(op, input.size());
  Shape extents;
  for (const size_t index : indices) extents.push_back(input[index]);
  for (size_t i = 0; i < indices.size(); ++i) {
    ResizedAxis& axis = resolved[indices[i]];
    if (!scales.empty()) {
      axis.scale = scales[i];
      axis.output = ScaledExtent(axis.input, axis.scale).number();
    } else if (op.aspect_policy == Resize::AspectPolicy::kStretch) {
      axis.scale = ExtentRatio(sizes[i], axis.input);
      axis.output = sizes[i];
    } else {
      axis.scale = AspectScale(op, extents, sizes);
      axis.output = AspectExtent(axis.input, axis.scale).number();
    }
    axis.exact_output = scales.empty() ? static_cast<float>(axis.output)
                                       : axis.scale * static_cast<float>(axis.input);
    if (op.coordinates == Resize::Coordinates::kCropAndResize && !roi.empty()) {
      axis.roi_start = roi[i];
      axis.roi_end = roi[indices.size() + i];
    }
  }
  return resolved;
}

float SourceCoordinate(Resize::Coordinates coordinates, const ResizedAxis& axis, float x) {
  const auto input = static_cast<float>(axis.input);
  const auto output = static_cast<float>(axis.output);
  switch (coordinates) {
    using enum Resize::Coordinates;
    case kHalfPixel:
      return ((x + 0.5F) / axis.scale) - 0.5F;
    case kHalfPixelSymmetric: {
      const float offset = input / 2 * (1 - (output / (axis.scale * input)));
      return static_cast<float>(offset + ((x + 0.5) / axis.scale) - 0.5);
    }
    case kPytorchHalfPixel:
      return output > 1 ? ((x + 0.5F) / axis.scale) - 0.5F : 0;
    case kAsymmetric:
      return x / axis.scale;
    case kCropAndResize:
      if (output == 1) return 0.5F * (axis.roi_start + axis.roi_end) * (input - 1);
      return (axis.roi_start * (input - 1)) +
             (x * (axis.roi_end - axis.roi_start) * (input - 1) / (output - 1));
    case kAlignCorners:
      return output > 1 ? x * (input - 1) / (axis.exact_output - 1) : 0;
    case kAlignWholeCorners:
      return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case kTfHalfPixel:
      return (x + 0.5F) / axis.scale;
  }
  return 0;
}

int64_t NearestIndex(Resize::Rounding rounding, float scale, double x) {
  using enum Resize::Rounding;
  // A coordinate that rounding has moved just off a tie is still a tie.
  constexpr double kHalf = 0.5 + 1e-6;
  if (rounding == kPreferFloor) return static_cast<int64_t>(std::ceil(x - kHalf));
  if (rounding == kPreferCeil) return static_cast<int64_t>(std::floor(x + kHalf));
  const bool up = rounding == kCeil || (rounding == kCeilIfShrinking && scale < 1);
  return static_cast<int64_t>(up ? std::ceil(x) : std::floor(x));
}

// Appends one output's `taps.width` taps around `x`, with distances multiplied by `squeeze`.
void AppendFilterTaps(const Resize& op, int64_t extent, double x, double squeeze,
                      ResizeTaps& taps) {
  const int64_t first = static_cast<int64_t>(std::floor(x)) + 1 - (taps.width / 2);
  double total = 0;
  for (int64_t index = first; index < first + taps.width; ++index) {
    const double distance = std::abs(static_cast<double>(index) - x) * squeeze;
    double weight = op.mode == Resize::Mode::kLinear ? std::max(1 - distance, 0.0)
                                                     : CubicWeight(distance, op.cubic_coefficient);
    if (op.exclude_outside && (index < 0 || index >= extent)) weight = 0;
    taps.indices.push_back(std::clamp<int64_t>(index, 0, extent - 1));
    taps.weights.push_back(static_cast<float>(weight));
    total += weight;
  }
  if (total == 0) return;
  for (float& weight : std::span(taps.weights).last(taps.width)) {
    weight = static_cast<float>(weight / total);
  }
}

ResizeTaps IdentityTaps(int64_t extent) {
  ResizeTaps taps{.indices = Ints(extent), .weights = Floats(extent, 1), .identity = true};
  std::iota(taps.indices.begin(), taps.indices.end(), 0);
  return taps;
}

ResizeTaps ResampledTaps(const Resize& op, const ResizedAxis& axis) {
  const double squeeze = op.antialias ? std::min(axis.scale, 1.0F) : 1;
  ResizeTaps taps;
  if (op.mode != Resize::Mode::kNearest) {
    const double radius = op.mode == Resize::Mode::kLinear ? 1 : 2;
    taps.width = 2 * static_cast<int64_t>(std::ceil(radius / squeeze));
  }
  for (int64_t o = 0; o < axis.output; ++o) {
    float x = SourceCoordinate(op.coordinates, axis, static_cast<float>(o));
    const bool inside = x >= 0 && x <= static_cast<float>(axis.input - 1);
    if (op.coordinates == Resize::Coordinates::kCropAndResize && !inside) {
      taps.extrapolated.push_back(o);
      x = 0;
    }
    if (op.mode == Resize::Mode::kNearest) {
      taps.indices.push_back(
          std::clamp<int64_t>(NearestIndex(op.rounding, axis.scale, x), 0, axis.input - 1));
      taps.weights.push_back(1);
    } else {
      AppendFilterTaps(op, axis.input, x, squeeze, taps);
    }
  }
  return taps;
}

}  // namespace

double CubicWeight(double distance, double a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

Resize::Resize(AttributeReader& attributes)
    : mode(attributes.Choice<Mode>(
          "mode",
          {{"nearest", Mode::kNearest}, {"linear", Mode::kLinear}, {"cubic", Mode::kCubic}})),
      coordinates(attributes.Choice<Coordinates>(
          "coordinate_transformation_mode",
          {{"half_pixel", Coordinates::kHalfPixel},
           {"half_pixel_symmetric", Coordinates::kHalfPixelSymmetric},
           {"pytorch_half_pixel", Coordinates::kPytorchHalfPixel},
           {"asymmetric", Coordinates::kAsymmetric},
           {"tf_crop_and_resize", Coordinates::kCropAndResize},
           {"align_corners", Coordinates::kAlignCorners},
           {"align_whole_corners", Coordinates::kAlignWholeCorners},
           {"tf_half_pixel_for_nn", Coordinates::kTfHalfPixel}})),
      rounding(attributes.Choice<Rounding>("nearest_mode",
                                           {{"round_prefer_floor", Rounding::kPreferFloor},
                                            {"round_prefer_ceil", Rounding::kPreferCeil},
                                            {"floor", Rounding::kFloor},
                                            {"ceil", Rounding::kCeil},
                                            {"ceil_if_shrinking", Rounding::kCeilIfShrinking}})),
      aspect_policy(attributes.Choice<AspectPolicy>("keep_aspect_ratio_policy",
                                                    {{"stretch", AspectPolicy::kStretch},
                                                     {"not_larger", AspectPolicy::kNotLarger},
                                                     {"not_smaller", AspectPolicy::kNotSmaller}})),
      axes(attributes.Get<Ints>("axes")),
      antialias(attributes.Flag("antialias")),
      exclude_outside(attributes.Flag("exclude_outside")),
      cubic_coefficient(attributes.Get<float>("cubic_coeff_a", -0.75F)),
      extrapolation_value(attributes.Get<float>("extrapolation_value")) {}

absl::Status Resize::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckAxes(axes, input.size()).status());
  const std::vector<size_t> indices = ResizedAxisIndices(*this, input.size());
  Dims extents;
  for (const size_t index : indices) extents.push_back(input[index]);
  SENNIT_ASSIGN_OR_RETURN(const Dims resized, ResizedExtents(*this, extents, context));
  Dims output = input;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (extents[i] == 0 && Conflict(resized[i], 0)) {
      return Invalid("expected elements to resize along axis %d, got shape %s", indices[i],
                     ToString(input));
    }
    output[indices[i]] = resized[i];
  }
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double Resize::Flops(const ShapeContext& context) const {
  // Two axes, one after the other.
  const double taps = mode == Mode::kLinear ? 4 : 8;
  return Volume(*context.output(0).dims) * (mode == Mode::kNearest ? 1 : 2 * taps);
}

std::vector<ResizeTaps> Resize::Taps(const Shape& input, const Tensor& roi, const Tensor& scales,
                                     const Tensor& sizes) const {
  const std::vector<ResizedAxis> resolved = ResolveResizedAxes(
      *this, input, roi ? ToVector<float>(roi) : Floats(),
      scales ? ToVector<float>(scales) : Floats(), sizes ? ToVector<int64_t>(sizes) : Ints());
  // As in ONNX Runtime and PyTorch, scales too close to 1 to change the shape change nothing.
  // With antialiasing, that holds for each axis alone.
  const bool same_shape = std::ranges::all_of(
      resolved, [](const ResizedAxis& axis) { return axis.input == axis.output; });
  std::vector<ResizeTaps> taps;
  taps.reserve(resolved.size());
  for (const ResizedAxis& axis : resolved) {
    const bool kept = (same_shape || antialias || axis.scale == 1) && axis.input == axis.output &&
                      axis.roi_start == 0 && axis.roi_end == 1;
    taps.push_back(kept ? IdentityTaps(axis.input) : ResampledTaps(*this, axis));
  }
  return taps;
}

void AddResizeSchemas(Schemas& schemas) {
  schemas.push_back(
      {.name = "Resize",
       .types = kFixedSizeTypes,
       .inputs = {kData, Optional(Of(kFloatTypes)), Optional(DecidesShape(Of(DataType::kFloat32))),
                  Optional(DecidesShape(Of(DataType::kInt64)))},
       .create = Create<Resize>});
}

}  // namespace sennit::ops
