#include "graph/ops/vision/decode.h"

#include "graph/ops/vision/families.h"

namespace sennit::vision {

DecodeImage::DecodeImage(AttributeReader& attributes)
    : max_pixels(ReadInt(attributes, "max_pixels", 1, int64_t{1} << 30, kDefaultMaxPixels)) {
  if (!attributes.Find<int64_t>("height") && !attributes.Find<int64_t>("width") &&
      !attributes.Find<std::string>("fit")) {
    return;
  }
  const auto kind =
      attributes.Choice<Framing::Kind>("fit", {{"stretch", Framing::Kind::kStretch},
                                               {"crop", Framing::Kind::kScaleAndCrop},
                                               {"letterbox", Framing::Kind::kLetterbox}});
  framing = Framing::Read(attributes, kind, Interpolation::kAntialiased);
}

absl::Status DecodeImage::InferShapes(ShapeContext& context) const {
  const Dims& dims = context.dims(0);
  if (dims.empty() || dims.size() > 2 || (dims.size() == 2 && Conflict(dims[1], 1))) {
    return Invalid("expected encoded images of shape [N] or [N,1], got %s", ToString(dims));
  }
  context.SetDims(0, {dims[0], framing ? Dim(framing->height) : Dim(),
                      framing ? Dim(framing->width) : Dim(), kOutputChannels});
  return absl::OkStatus();
}

double DecodeImage::Flops(const ShapeContext& context) const {
  // The work depends on the files. This stands for a JPEG of a megapixel.
  constexpr double kFlopsPerImage = 2e8;
  return kFlopsPerImage * static_cast<double>(context.dims(0)[0].number());
}

void AddDecodeSchemas(ops::Schemas& schemas) {
  schemas.push_back({.name = kDecodeImage,
                     .inputs = {Of(DataType::kBytes)},
                     .outputs = {kByteImage},
                     .kind = OperatorKind::kDataDependent,
                     .create = Create<DecodeImage>});
}

}  // namespace sennit::vision
