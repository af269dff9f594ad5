#include "graph/ops/vision/feature.h"

#include "graph/ops/axes.h"
#include "graph/ops/vision/families.h"
#include "graph/ops/vision/float_attributes.h"
#include "graph/ops/vision/hog.h"

namespace sennit::vision {
namespace {

constexpr int64_t kMaxCorners = 1 << 20;

// `scoring` is the detector's inputs, and `selection` starts with the scores.
template <typename Op>
void AddDetector(ops::Schemas& schemas, const DetectorNames& names,
                 const std::vector<Operand>& scoring, const std::vector<Operand>& selection,
                 const std::vector<Operand>& lists) {
  using enum DetectorStage;
  schemas.push_back(
      {.name = names.whole, .inputs = scoring, .outputs = lists, .create = Create<Op, kWhole>});
  schemas.push_back({.name = names.scoring,
                     .inputs = scoring,
                     .outputs = {selection[0]},
                     .create = Create<Op, kScoring>});
  schemas.push_back({.name = names.selection,
                     .inputs = selection,
                     .outputs = lists,
                     .create = Create<Op, kSelection>});
}

}  // namespace

Corners::Corners(DetectorStage stage, AttributeReader& attributes)
    : stage(stage), max_corners(ReadInt(attributes, "max_corners", 1, kMaxCorners, 1000)) {}

absl::Status Corners::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0, 1));
  if (stage == DetectorStage::kScoring) {
    context.SetDims(0, context.dims(0));
    return absl::OkStatus();
  }
  const Dim images = context.dims(0)[kImages];
  context.SetDims(0, {images, max_corners, 2});
  context.SetDims(1, {images, max_corners});
  context.SetDims(2, {images});
  return absl::OkStatus();
}

FastCorners::FastCorners(DetectorStage stage, AttributeReader& attributes)
    : Corners(stage, attributes),
      threshold(ReadInt(attributes, "threshold", 1, UINT8_MAX, 10)),
      suppress(attributes.Flag("suppress", true)) {}

double FastCorners::Flops(const ShapeContext& context) const {
  return ops::Volume(context.dims(0)) * (stage == DetectorStage::kSelection ? 8 : 100);
}

// A larger block's sums could overflow 32 bits.
HarrisCorners::HarrisCorners(DetectorStage stage, AttributeReader& attributes)
    : Corners(stage, attributes),
      block_size(ReadInt(attributes, "block_size", 2, 45, 3)),
      k(ReadBoundedFloat(attributes, "k", 0, 0.25F, 0.04F)),
      quality(ReadBoundedFloat(attributes, "quality", 0, 1, 0.01F)),
      min_distance(ReadBoundedFloat(attributes, "min_distance", 0, kMaxExtent, 0)) {}

double HarrisCorners::Flops(const ShapeContext& context) const {
  const int64_t per_pixel = stage == DetectorStage::kSelection ? 9 : 40 + (3 * block_size);
  return ops::Volume(context.dims(0)) * static_cast<double>(per_pixel);
}

float HarrisCorners::scale() const {
  const double unit = 4.0 * UINT8_MAX * static_cast<double>(block_size);
  return static_cast<float>(1 / (unit * unit * unit * unit));
}

OpticalFlow::OpticalFlow(bool has_pyramids, AttributeReader& attributes)
    : has_pyramids(has_pyramids),
      size(ReadInt(attributes, "size", 3, kMaxSize, 21)),
      levels(ReadInt(attributes, "levels", 0, kMaxLevels, 3)),
      iterations(ReadInt(attributes, "iterations", 1, 100, 30)),
      epsilon(ReadBoundedFloat(attributes, "epsilon", 0, 10, 0.01F)),
      min_eigenvalue(ReadBoundedFloat(attributes, "min_eigenvalue", 0, 100, 1e-4F)) {}

absl::Status OpticalFlow::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, kPrevious, 1));
  SENNIT_RETURN_IF_ERROR(CheckImage(context, kNext, 1));
  Dims image = context.dims(kPrevious);
  SENNIT_RETURN_IF_ERROR(ops::CheckDims("next images", context, kNext, image));
  SENNIT_RETURN_IF_ERROR(ops::CheckDims("points", context, kPoints, {image[kImages], Dim(), 2}));
  for (int64_t level = 1; has_pyramids && level <= levels; ++level) {
    for (const ImageAxis axis : {kHeight, kWidth}) image[axis] = (image[axis] + 1) / 2;
    for (const size_t input : {PreviousInput(level), NextInput(level)}) {
      if (!context.has(input)) return Invalid("level %d of a pyramid is missing", level);
      SENNIT_RETURN_IF_ERROR(ops::CheckDims("a pyramid's level", context, input, image));
    }
  }
  const Dim points = context.dims(kPoints)[1];
  context.SetDims(0, {image[kImages], points, 2});
  context.SetDims(1, {image[kImages], points});
  return absl::OkStatus();
}

double OpticalFlow::Flops(const ShapeContext& context) const {
  constexpr int64_t kUsualIterations = 5;
  const int64_t per_pixel = 50 + (13 * std::min(iterations, kUsualIterations));
  return ops::Volume(*context.output(1).dims) *
         static_cast<double>((levels + 1) * size * size * per_pixel);
}

std::vector<ImageShape> OpticalFlow::Pyramid(ImageShape image) const {
  std::vector<ImageShape> pyramid;
  do {
    pyramid.push_back(image);
    image.height = (image.height + 1) / 2;
    image.width = (image.width + 1) / 2;
  } while (std::ssize(pyramid) <= levels && std::min(image.height, image.width) > size);
  return pyramid;
}

void AddFeatureSchemas(ops::Schemas& schemas) {
  constexpr Operand kFloats = Of(DataType::kFloat32);
  constexpr Operand kInts = Of(DataType::kInt32);
  const std::vector corners = {kFloats, kFloats, kInts};
  AddDetector<FastCorners>(schemas, kFastNames, {kByteImage}, {kByteImage}, corners);
  AddDetector<HarrisCorners>(schemas, kHarrisNames, {kByteImage}, {kFloats}, corners);
  AddDetector<HogDetect>(schemas, kHogDetectNames, {kByteImage, kFloats}, {kFloats, kByteImage},
                         {kInts, kFloats, kInts});
  schemas.push_back({.name = "ai.sennit.vision.HogDescriptor",
                     .inputs = {kByteImage},
                     .outputs = {kFloats},
                     .create = Create<HogDescriptor>});
  const std::vector tracks = {kFloats, Of(DataType::kUint8)};
  schemas.push_back({.name = "ai.sennit.vision.OpticalFlow",
                     .inputs = {kByteImage, kByteImage, kFloats},
                     .outputs = tracks,
                     .create = Create<OpticalFlow, false>});
  schemas.push_back({.name = kTrackPointsName,
                     .inputs = {kByteImage, kByteImage, kFloats, Optional(Variadic(kByteImage))},
                     .outputs = tracks,
                     .create = Create<OpticalFlow, true>});
}

}  // namespace sennit::vision
