// Operators that lay elements out in a fixed pattern: tiles, blocks, triangles and so on.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// Inputs data and a number of repeats per axis.
struct Tile final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

// Inputs matrices and the optional diagonal k, beyond which they are zeroed.
struct Trilu final : Operator {
  explicit Trilu(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  bool upper;
};

// Ones on diagonal `k` of a matrix with the input's shape.
struct EyeLike final : Operator {
  explicit EyeLike(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  // Empty: the input's.
  std::optional<DataType> type;
  int64_t k;
};

struct OneHot final : Operator {
  // The values are [off, on].
  enum Input : uint8_t { kIndices, kDepth, kValues };

  explicit OneHot(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
};

// DepthToSpace and SpaceToDepth, on [N, C, H, W].
struct BlockShuffle final : Operator {
  BlockShuffle(bool to_space, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  bool to_space;
  int64_t block;
  // The deep channels are ordered (channel, row, column), not (row, column, channel).
  bool channel_major;
};

// Inputs data and, per row of the batch, how many leading steps to reverse.
struct ReverseSequence final : Operator {
  explicit ReverseSequence(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // 0 or 1, and time is the other.
  int64_t batch_axis;
};

// Inputs data and the new extents of `axes`.
struct CenterCropPad final : Operator {
  explicit CenterCropPad(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Empty: all.
  Ints axes;
};

// The same bits as another type of the same width.
struct BitCast final : Operator {
  explicit BitCast(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  DataType to;
};

}  // namespace sennit::ops
