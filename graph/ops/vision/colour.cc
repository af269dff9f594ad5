#include "graph/ops/vision/colour.h"

#include <cmath>

#include "graph/ops/vision/families.h"
#include "graph/ops/vision/float_attributes.h"

namespace sennit::vision {
namespace {

ConvertColour::Format ReadColourFormat(AttributeReader& attributes, std::string_view name) {
  using enum ConvertColour::Format;
  attributes.Require<std::string>(name);
  return attributes.Choice<ConvertColour::Format>(
      name, {{"rgb", kRgb}, {"bgr", kBgr}, {"grey", kGrey}, {"nv12", kNv12}, {"i420", kI420}});
}

DataType ReadDepth(AttributeReader& attributes) {
  attributes.Require<std::string>("type");
  return attributes.Choice<DataType>("type", {{"uint8", DataType::kUint8},
                                              {"uint16", DataType::kUint16},
                                              {"int16", DataType::kInt16},
                                              {"fp32", DataType::kFloat32}});
}

Floats ReadChannelValues(AttributeReader& attributes, std::string_view name, float fallback,
                         float least) {
  constexpr float kMost = 1e6F;
  Floats values = ReadFloats(attributes, name, fallback);
  if (values.empty() || std::ssize(values) > kMaxChannels) {
    attributes.Fail(
        Invalid("expected '%s' to have 1 to %d values, got %d", name, kMaxChannels, values.size()));
  }
  for (const float value : values) {
    if (value >= least && value <= kMost) continue;
    attributes.Fail(Invalid("expected '%s' from %g to %g, got %g", name, least, kMost, value));
  }
  return values;
}

bool MayBeMultiple(Dim extent, int64_t factor) {
  return !extent.is_number() || extent.number() % factor == 0;
}

}  // namespace

ConvertColour::ConvertColour(AttributeReader& attributes)
    : source(ReadColourFormat(attributes, "source")),
      target(ReadColourFormat(attributes, "target")) {
  if (source == target) attributes.Fail(Invalid("expected 'source' and 'target' to differ"));
  if (source == Format::kGrey && IsYuv(target)) {
    attributes.Fail(Invalid("grey converts only to 'rgb' and 'bgr'"));
  }
}

absl::Status ConvertColour::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0, Channels(source)));
  Dims dims = context.dims(0);
  if (IsYuv(source)) {
    if (!MayBeMultiple(dims[kHeight], 3) || !MayBeMultiple(dims[kWidth], 2)) {
      return Invalid("expected 4:2:0 frames of shape [N,H*3/2,W,1] with even H and W, got %s",
                     ToString(dims));
    }
    if (!IsYuv(target)) dims[kHeight] = dims[kHeight] / 3 * 2;
  } else if (IsYuv(target)) {
    if (!MayBeMultiple(dims[kHeight], 2) || !MayBeMultiple(dims[kWidth], 2)) {
      return Invalid("expected an even height and width for 4:2:0, got %s", ToString(dims));
    }
    dims[kHeight] = dims[kHeight] / 2 * 3;
  }
  dims[kChannels] = Channels(target);
  context.SetDims(0, dims);
  return absl::OkStatus();
}

double ConvertColour::Flops(const ShapeContext& context) const {
  const bool weighs =
      IsYuv(source) ? Channels(target) == 3 : Channels(source) == 3 && Channels(target) == 1;
  return (weighs ? 6 : 1) * Operator::Flops(context);
}

ExtractChannel::ExtractChannel(AttributeReader& attributes)
    : channel(ReadInt(attributes, "channel", 0, kMaxChannels - 1)) {}

absl::Status ExtractChannel::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  Dims dims = context.dims(0);
  if (dims[kChannels].is_number() && channel >= dims[kChannels].number()) {
    return Invalid("images of shape %s have no channel %d", ToString(dims), channel);
  }
  dims[kChannels] = 1;
  context.SetDims(0, dims);
  return absl::OkStatus();
}

absl::Status CombineChannels::InferShapes(ShapeContext& context) const {
  const auto channels = static_cast<int64_t>(context.input_count());
  if (channels < 2 || channels > kMaxChannels) {
    return Invalid("expected 2 to %d inputs, got %d", kMaxChannels, channels);
  }
  Dims dims = context.dims(0);
  for (int64_t input = 0; input < channels; ++input) {
    if (!context.has(input)) return Invalid("input %d is missing", input);
    SENNIT_RETURN_IF_ERROR(CheckImage(context, input, 1));
    for (const ImageAxis axis : {kImages, kHeight, kWidth}) {
      if (Conflict(dims[axis], context.dims(input)[axis])) {
        return Invalid("expected inputs of one shape, got %s and %s", ToString(dims),
                       ToString(context.dims(input)));
      }
      dims[axis] = Merge(dims[axis], context.dims(input)[axis]);
    }
  }
  dims[kChannels] = channels;
  context.SetDims(0, dims);
  return absl::OkStatus();
}

ConvertDepth::ConvertDepth(AttributeReader& attributes)
    : type(ReadDepth(attributes)),
      rescaling{ReadFloat(attributes, "scale", 1), ReadFloat(attributes, "offset", 0)} {
  if (!std::isfinite(rescaling.scale) || !std::isfinite(rescaling.offset)) {
    attributes.Fail(Invalid("expected a finite 'scale' and 'offset', got %g and %g",
                            rescaling.scale, rescaling.offset));
  }
}

absl::Status ConvertDepth::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

double ConvertDepth::Flops(const ShapeContext& context) const {
  return 2 * Operator::Flops(context);
}

Normalise::Normalise(AttributeReader& attributes)
    : mean(ReadChannelValues(attributes, "mean", 0, -1e6F)),
      deviation(ReadChannelValues(attributes, "deviation", 1, 1e-6F)) {
  if (mean.size() != deviation.size() && mean.size() != 1 && deviation.size() != 1) {
    attributes.Fail(
        Invalid("'mean' has %d values, but 'deviation' has %d", mean.size(), deviation.size()));
  }
}

absl::Status Normalise::InferShapes(ShapeContext& context) const {
  const int64_t values = std::max(std::ssize(mean), std::ssize(deviation));
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0, values == 1 ? 0 : values));
  const Dims& dims = context.dims(0);
  const Dim channels = values == 1 ? dims[kChannels] : Dim(values);
  context.SetDims(0, {dims[kImages], channels, dims[kHeight], dims[kWidth]});
  return absl::OkStatus();
}

double Normalise::Flops(const ShapeContext& context) const { return 2 * Operator::Flops(context); }

void AddColourSchemas(ops::Schemas& schemas) {
  constexpr TypeSet kBytePixels{DataType::kUint8};
  constexpr TypeSet kDepths{DataType::kUint8, DataType::kUint16, DataType::kInt16,
                            DataType::kFloat32};
  schemas.push_back({.name = "ai.sennit.vision.ConvertColour",
                     .types = kBytePixels,
                     .create = Create<ConvertColour>});
  schemas.push_back({.name = "ai.sennit.vision.ExtractChannel",
                     .types = kBytePixels,
                     .create = Create<ExtractChannel>});
  schemas.push_back({.name = "ai.sennit.vision.CombineChannels",
                     .types = kBytePixels,
                     .inputs = {Variadic(kData)},
                     .create = Create<CombineChannels>});
  schemas.push_back({.name = "ai.sennit.vision.ConvertDepth",
                     .types = kDepths | TypeSet{DataType::kInt32},
                     .outputs = {Of(kDepths)},
                     .create = Create<ConvertDepth>});
  schemas.push_back({.name = "ai.sennit.vision.Normalise",
                     .types = kBytePixels,
                     .outputs = {Of(DataType::kFloat32)},
                     .create = Create<Normalise>});
}

}  // namespace sennit::vision
