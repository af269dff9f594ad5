#include "graph/ops/vision/pixel.h"

#include "graph/ops/vision/families.h"
#include "graph/ops/vision/float_attributes.h"

namespace sennit::vision {
namespace {

// Whether `part` may be the last axes of `whole`.
bool MayEndWith(const Dims& whole, const Dims& part) {
  return part.size() <= whole.size() && std::equal(part.rbegin(), part.rend(), whole.rbegin(),
                                                   [](Dim a, Dim b) { return !Conflict(a, b); });
}

absl::Status CheckLevelRanges(const Ints& lower, const Ints& upper) {
  if (lower.empty() || lower.size() != upper.size() || std::ssize(lower) > kMaxChannels) {
    return Invalid("expected 'lower' and 'upper' to have one length from 1 to %d, got %d and %d",
                   kMaxChannels, lower.size(), upper.size());
  }
  for (size_t i = 0; i < lower.size(); ++i) {
    if (lower[i] >= 0 && lower[i] <= upper[i] && upper[i] <= UINT8_MAX) continue;
    return Invalid("expected 0 <= 'lower' <= 'upper' <= 255, got %d and %d", lower[i], upper[i]);
  }
  return absl::OkStatus();
}

}  // namespace

PixelArithmetic::PixelArithmetic(Function function, AttributeReader& attributes)
    : function(function) {
  if (function != Function::kMultiply) return;
  scale = ReadBoundedFloat(attributes, "scale", 0, UINT8_MAX, 1);
}

absl::Status PixelArithmetic::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  context.SetDims(0, context.dims(0));
  if (!context.has(1)) return absl::OkStatus();
  const Dims& other = context.dims(1);
  Dims expected = context.dims(0);
  if (!other.empty() && !Conflict(other.back(), 1)) expected[kChannels] = 1;
  if (other.size() >= 3 && MayEndWith(expected, other)) return absl::OkStatus();
  return Invalid(
      "expected input 1 to be [N,H,W,C] like input 0, %s, or [H,W,C] for all the images, "
      "where C may also be 1; got %s",
      ToString(context.dims(0)), ToString(other));
}

Threshold::Threshold(AttributeReader& attributes)
    : mode(attributes.Choice<Mode>("mode", {{"binary", Mode::kBinary},
                                            {"binary_inverted", Mode::kBinaryInverted},
                                            {"truncate", Mode::kTruncate},
                                            {"to_zero", Mode::kToZero},
                                            {"to_zero_inverted", Mode::kToZeroInverted},
                                            {"range", Mode::kRange}})) {
  if (mode == Mode::kBinary || mode == Mode::kBinaryInverted || mode == Mode::kRange) {
    value = ReadInt(attributes, "value", 0, UINT8_MAX, UINT8_MAX);
  }
  if (mode == Mode::kRange) {
    lower = attributes.Require<Ints>("lower");
    upper = attributes.Require<Ints>("upper");
    attributes.Fail(CheckLevelRanges(lower, upper));
  } else {
    threshold = ReadInt(attributes, "threshold", 0, UINT8_MAX);
  }
}

absl::Status Threshold::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  Dims dims = context.dims(0);
  if (lower.size() > 1 && Conflict(dims[kChannels], std::ssize(lower))) {
    return Invalid("expected 'lower' and 'upper' to have one value or one a channel, got %d for %s",
                   lower.size(), ToString(dims));
  }
  if (mode == Mode::kRange) dims[kChannels] = 1;
  context.SetDims(0, dims);
  return absl::OkStatus();
}

uint8_t Threshold::Apply(uint8_t level) const {
  const bool above = level > threshold;
  if (mode == Mode::kBinary) return above ? value : 0;
  if (mode == Mode::kBinaryInverted) return above ? 0 : value;
  if (mode == Mode::kTruncate) return above ? threshold : level;
  if (mode == Mode::kToZero) return above ? level : 0;
  return above ? 0 : level;
}

absl::Status Lookup::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& image = context.dims(0);
  const Dims& table = context.dims(1);
  if (table.empty() || !MayEndWith({image[kImages], image[kChannels], kByteLevels}, table)) {
    return Invalid("expected a table of shape [256], [C,256] or [N,C,256] for images %s, got %s",
                   ToString(image), ToString(table));
  }
  context.SetDims(0, image);
  return absl::OkStatus();
}

Polar::Polar(Coordinate coordinate, AttributeReader& attributes)
    : measure(coordinate == Coordinate::kMagnitude
                  ? attributes.Choice<Measure>("norm", {{"l2", Measure::kL2}, {"l1", Measure::kL1}})
                  : attributes.Choice<Measure>(
                        "unit", {{"radians", Measure::kRadians}, {"degrees", Measure::kDegrees}})) {
}

absl::Status Polar::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 1));
  if (!MayEndWith(context.dims(0), context.dims(1))) {
    return Invalid("expected gradients of one shape, got %s and %s", ToString(context.dims(0)),
                   ToString(context.dims(1)));
  }
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

double Polar::Flops(const ShapeContext& context) const {
  const bool is_length = measure == Measure::kL2 || measure == Measure::kL1;
  return Operator::Flops(context) * (is_length ? 4 : 20);
}

void AddPixelSchemas(ops::Schemas& schemas) {
  using enum PixelArithmetic::Function;
  const auto add = [&](std::string_view name, size_t inputs, auto create) {
    schemas.push_back({.name = name,
                       .inputs = std::vector(inputs, kByteImage),
                       .outputs = {kByteImage},
                       .create = create});
  };
  add("ai.sennit.vision.AbsDiff", 2, Create<PixelArithmetic, kAbsDiff>);
  add("ai.sennit.vision.Add", 2, Create<PixelArithmetic, kAdd>);
  add("ai.sennit.vision.Subtract", 2, Create<PixelArithmetic, kSubtract>);
  add("ai.sennit.vision.Multiply", 2, Create<PixelArithmetic, kMultiply>);
  add("ai.sennit.vision.And", 2, Create<PixelArithmetic, kAnd>);
  add("ai.sennit.vision.Or", 2, Create<PixelArithmetic, kOr>);
  add("ai.sennit.vision.Xor", 2, Create<PixelArithmetic, kXor>);
  add("ai.sennit.vision.Not", 1, Create<PixelArithmetic, kNot>);
  add("ai.sennit.vision.Threshold", 1, Create<Threshold>);
  add("ai.sennit.vision.Lookup", 2, Create<Lookup>);

  const auto add_polar = [&](std::string_view name, auto create) {
    schemas.push_back({.name = name,
                       .inputs = {Of(DataType::kInt16), Of(DataType::kInt16)},
                       .outputs = {Of(DataType::kFloat32)},
                       .create = create});
  };
  add_polar("ai.sennit.vision.Magnitude", Create<Polar, Polar::Coordinate::kMagnitude>);
  add_polar("ai.sennit.vision.Phase", Create<Polar, Polar::Coordinate::kPhase>);
}

}  // namespace sennit::vision
