#include "graph/ops/vision/scaling.h"

#include <cmath>

#include "graph/ops/vision/families.h"

namespace sennit::vision {
namespace {

// As torchvision's CenterCrop, which rounds a half to even.
int64_t CentralStart(int64_t extent, int64_t kept) {
  return std::llrint(static_cast<double>(extent - kept) / 2);
}

AxisFit FitAxis(const Framing& framing, int64_t source, int64_t output,
                std::optional<int64_t> start, int64_t shorter_source, double letterbox_ratio) {
  if (framing.kind == Framing::Kind::kStretch) return {source, output, 0, output, 0};
  if (framing.kind == Framing::Kind::kLetterbox) {
    const int64_t scaled =
        std::max<int64_t>(1, std::llrint(static_cast<double>(source) * letterbox_ratio));
    return {source, scaled, 0, scaled, (output - scaled) / 2};
  }
  const int64_t scaled = framing.kind == Framing::Kind::kCrop
                             ? source
                             : framing.shorter_side * source / shorter_source;
  return {source, scaled, start.value_or(CentralStart(scaled, output)), output, 0};
}

std::optional<int64_t> ReadCropStart(AttributeReader& attributes, std::string_view name) {
  if (!attributes.Find<int64_t>(name)) return std::nullopt;
  return ReadInt(attributes, name, 0, kMaxExtent - 1);
}

Interpolation ReadScaleInterpolation(AttributeReader& attributes) {
  return attributes.Choice<Interpolation>("interpolation",
                                          {{"bilinear", Interpolation::kBilinear},
                                           {"nearest", Interpolation::kNearest},
                                           {"area", Interpolation::kArea},
                                           {"antialiased", Interpolation::kAntialiased}});
}

}  // namespace

Framing Framing::Read(AttributeReader& attributes, Kind kind, Interpolation interpolation) {
  Framing framing{kind, interpolation, ReadInt(attributes, "height", 1, kMaxExtent),
                  ReadInt(attributes, "width", 1, kMaxExtent)};
  if (kind == Kind::kScaleAndCrop) {
    const int64_t least = std::max(framing.height, framing.width);
    framing.shorter_side = ReadInt(attributes, "shorter_side", least, kMaxExtent, least);
  } else if (kind == Kind::kLetterbox) {
    framing.pad_value = static_cast<uint8_t>(ReadInt(attributes, "pad_value", 0, UINT8_MAX, 0));
  } else if (kind == Kind::kCrop) {
    framing.top = ReadCropStart(attributes, "top");
    framing.left = ReadCropStart(attributes, "left");
  }
  return framing;
}

ImageFit Framing::Fit(int64_t source_height, int64_t source_width) const {
  const int64_t shorter = std::min(source_height, source_width);
  const double ratio = std::min(static_cast<double>(height) / static_cast<double>(source_height),
                                static_cast<double>(width) / static_cast<double>(source_width));
  return {FitAxis(*this, source_height, height, top, shorter, ratio),
          FitAxis(*this, source_width, width, left, shorter, ratio)};
}

Reframe::Reframe(Framing::Kind kind, AttributeReader& attributes)
    : framing(Framing::Read(attributes, kind,
                            kind == Framing::Kind::kCrop ? Interpolation::kNearest
                                                         : ReadScaleInterpolation(attributes))) {}

absl::Status Reframe::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  const Dims& dims = context.dims(0);
  if (framing.kind == Framing::Kind::kCrop) {
    const int64_t bottom = framing.top.value_or(0) + framing.height;
    const int64_t right = framing.left.value_or(0) + framing.width;
    if ((dims[kHeight].is_number() && dims[kHeight].number() < bottom) ||
        (dims[kWidth].is_number() && dims[kWidth].number() < right)) {
      return Invalid("the crop needs images at least %d high and %d wide, got %s", bottom, right,
                     ToString(dims));
    }
  }
  context.SetDims(0, {dims[kImages], framing.height, framing.width, dims[kChannels]});
  return absl::OkStatus();
}

double Reframe::Flops(const ShapeContext& context) const {
  const double written = Operator::Flops(context);
  if (framing.interpolation == Interpolation::kNearest) return written;
  // Two taps on each axis, but the filters that widen read the whole input twice.
  const auto read = static_cast<double>(ElementCount(*context.info(0).shape()));
  return 8 * written + (framing.interpolation == Interpolation::kBilinear ? 0 : 4 * read);
}

void AddScalingSchemas(ops::Schemas& schemas) {
  const auto add = [&](std::string_view name, decltype(OperatorSchema::create) create) {
    schemas.push_back({.name = name, .types = {DataType::kUint8}, .create = create});
  };
  add("ai.sennit.vision.Scale", Create<Reframe, Framing::Kind::kStretch>);
  add("ai.sennit.vision.Crop", Create<Reframe, Framing::Kind::kCrop>);
  add("ai.sennit.vision.Letterbox", Create<Reframe, Framing::Kind::kLetterbox>);
}

}  // namespace sennit::vision
