#include "graph/ops/detection.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"
#include "graph/ops/window.h"

namespace sennit::ops {
namespace {

// The work per bin is its square.
constexpr int64_t kMaxSamplingRatio = 1024;

}  // namespace

RoiAlign::RoiAlign(AttributeReader& attributes)
    : maximum(attributes.Choice<bool>("mode", {{"avg", false}, {"max", true}})),
      half_pixel(attributes.Choice<bool>("coordinate_transformation_mode",
                                         {{"half_pixel", true}, {"output_half_pixel", false}})),
      output_height(attributes.Get<int64_t>("output_height", 1)),
      output_width(attributes.Get<int64_t>("output_width", 1)),
      sampling_ratio(attributes.Get<int64_t>("sampling_ratio")),
      spatial_scale(attributes.Get<float>("spatial_scale", 1)) {
  if (output_height < 1 || output_width < 1) {
    attributes.Fail(Invalid("expected 'output_height' and 'output_width' above 0, got %d and %d",
                            output_height, output_width));
  }
  if (sampling_ratio > kMaxSamplingRatio) {
    attributes.Fail(Invalid("expected 'sampling_ratio' of %d at most, got %d", kMaxSamplingRatio,
                            sampling_ratio));
  }
}

absl::Status RoiAlign::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckRank("an input", context.dims(kInput), 4));
  SENNIT_RETURN_IF_ERROR(CheckDims("boxes", context, kBoxes, {Dim(), 4}));
  const Dim boxes = context.dims(kBoxes)[0];
  SENNIT_RETURN_IF_ERROR(CheckDims("batch indices", context, kBatchIndices, {boxes}));
  context.SetDims(0, {Merge(boxes, context.dims(kBatchIndices)[0]), context.dims(kInput)[1],
                      output_height, output_width});
  return absl::OkStatus();
}

MaxRoiPool::MaxRoiPool(AttributeReader& attributes)
    : pooled_shape(ReadWindowList(attributes, "pooled_shape", 1)),
      spatial_scale(attributes.Get<float>("spatial_scale", 1)) {
  if (pooled_shape.size() != 2) {
    attributes.Fail(Invalid("expected 2 entries in 'pooled_shape', got %d", pooled_shape.size()));
  }
}

absl::Status MaxRoiPool::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckRank("an input", context.dims(0), 4));
  SENNIT_RETURN_IF_ERROR(CheckDims("boxes", context, 1, {Dim(), 5}));
  context.SetDims(0, {context.dims(1)[0], context.dims(0)[1], pooled_shape[0], pooled_shape[1]});
  return absl::OkStatus();
}

NonMaxSuppression::NonMaxSuppression(AttributeReader& attributes)
    : centred_boxes(attributes.Flag("center_point_box")) {}

absl::Status NonMaxSuppression::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckDims("boxes", context, kBoxes, {Dim(), Dim(), 4}));
  const Dims& boxes = context.dims(kBoxes);
  SENNIT_RETURN_IF_ERROR(CheckDims("scores", context, kScores, {boxes[0], Dim(), boxes[1]}));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'max_output_boxes_per_class'", context, kMaxPerClass));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'iou_threshold'", context, kIouThreshold));
  SENNIT_RETURN_IF_ERROR(CheckOneElement("'score_threshold'", context, kScoreThreshold));
  context.SetDims(0, {Dim(), 3});
  return absl::OkStatus();
}

void AddDetectionSchemas(Schemas& schemas) {
  constexpr Operand kInteger = Of(DataType::kInt64);
  constexpr Operand kThreshold = Optional(Of(kFloatTypes));
  schemas.push_back({.name = "RoiAlign",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kInteger},
                     .create = Create<RoiAlign>});
  schemas.push_back({.name = "MaxRoiPool",
                     .types = kFloatTypes,
                     .inputs = {kData, kData},
                     .create = Create<MaxRoiPool>});
  schemas.push_back({.name = "NonMaxSuppression",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kInteger), kThreshold, kThreshold},
                     .outputs = {kInteger},
                     .kind = OperatorKind::kDataDependent,
                     .create = Create<NonMaxSuppression>});
}

}  // namespace sennit::ops
