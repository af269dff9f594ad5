// Operators on the boxes of object detectors.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// Boxes are [x1, y1, x2, y2]. A box that is not finite pools to zeros.
struct RoiAlign final : Operator {
  enum Input : uint8_t { kInput, kBoxes, kBatchIndices };

  explicit RoiAlign(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // The largest weighted corner of any sample, not the largest sample.
  bool maximum;
  bool half_pixel;
  int64_t output_height;
  int64_t output_width;
  // Samples along each axis of a bin; 0 or less for one per input element.
  int64_t sampling_ratio;
  float spatial_scale;
};

// Boxes are [batch index, x1, y1, x2, y2]. A bin that holds no element gives 0.
struct MaxRoiPool final : Operator {
  explicit MaxRoiPool(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Height and width.
  Ints pooled_shape;
  float spatial_scale;
};

// Each row of the output is [batch, class, box]. Equal scores go in the order of their boxes. A NaN
// score is never selected, and a box with a NaN overlaps nothing.
struct NonMaxSuppression final : Operator {
  enum Input : uint8_t { kBoxes, kScores, kMaxPerClass, kIouThreshold, kScoreThreshold };

  explicit NonMaxSuppression(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Boxes are a centre and a size, not two opposite corners.
  bool centred_boxes;
};

}  // namespace sennit::ops
