// Conversions between real numbers and integers that stand for (integer - zero point) * scale.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/core/operator.h"

namespace sennit::ops {

inline constexpr TypeSet kInt8Types{DataType::kInt8, DataType::kUint8};

// Inclusive.
struct IntegerRange {
  // For the 8-, 16- and 32-bit types that `Quantize` makes.
  static IntegerRange Of(DataType type);
  // Rounds `real / scale`, given as `steps`, to even, adds the zero point and saturates. NaN gives
  // `low`.
  int64_t Quantise(double steps, int64_t zero_point) const;

  int64_t low;
  int64_t high;
};

// What QuantizeLinear and DequantizeLinear share. A scale of one element applies to the whole
// tensor; otherwise it has one per index of `axis`, or one per `block_size` indices of it.
struct LinearQuantisation : Operator {
  enum Input : uint8_t { kInput, kScale, kZeroPoint };

  explicit LinearQuantisation(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  int64_t axis;
  // 0: no blocks.
  int64_t block_size;
  std::optional<DataType> output_type;
};

struct Quantize final : LinearQuantisation {
  explicit Quantize(AttributeReader& attributes);
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  // The type to divide in. Empty: the scale's.
  std::optional<DataType> precision;
};

struct Dequantize final : LinearQuantisation {
  using LinearQuantisation::LinearQuantisation;
  DataType OutputType(size_t output, const ShapeContext& context) const override;
};

// Outputs the UINT8 tensor, and the scalar scale and zero point that span its range and zero.
struct DynamicQuantize final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

}  // namespace sennit::ops
