// Operators that read or write the elements that a tensor of indices names.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// How an update combines with the element that it lands on.
enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

// Inputs data and indices. An index replaces the `axis` coordinate of its own position.
struct GatherElements final : Operator {
  explicit GatherElements(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
};

// Inputs data, indices as for GatherElements, and updates.
struct ScatterElements final : Operator {
  explicit ScatterElements(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  ScatterReduction reduction;
};

// Inputs data and indices, whose last axis holds the coordinates that follow the batch axes.
struct GatherNd final : Operator {
  explicit GatherNd(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t batch_dims;
};

// Inputs data, indices as for GatherND, and updates.
struct ScatterNd final : Operator {
  explicit ScatterNd(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  ScatterReduction reduction;
};

// Writes the update into the cache along `axis`, from a position per row of the batch.
struct TensorScatter final : Operator {
  enum Input : uint8_t { kCache, kUpdate, kPositions };

  explicit TensorScatter(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  bool circular;
};

}  // namespace sennit::ops
