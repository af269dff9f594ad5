// Arithmetic on 8-bit integers: all that a backend's integer kernels need to cover.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/quantisation.h"

namespace sennit::ops {

inline constexpr std::string_view kQuantisedConv = "ai.sennit.QuantisedConv";
inline constexpr std::string_view kQuantisedMatMul = "ai.sennit.QuantisedMatMul";
inline constexpr std::string_view kQuantisedAdd = "ai.sennit.QuantisedAdd";

// Where a quantised output saturates, if sooner than its type does: what is left of a Relu or Clip.
// The attributes are "output_min" and "output_max".
struct OutputBounds {
  OutputBounds() = default;
  explicit OutputBounds(AttributeReader& attributes);

  IntegerRange For(DataType type) const;

  std::optional<int64_t> low;
  std::optional<int64_t> high;
};

// A convolution or matrix product, sums = (X - its zero point) (W - its zero point), with one of
// three endings that the operands present decide:
//
//   no scales      INT32: the sums. This is ConvInteger and MatMulInteger.
//   input scales   float: sums * (input scale * weight scale) + bias
//   all scales     8 bits: (sums + bias) * (input scale * weight scale / output scale), quantised
//
// The sums are exact, and the scaling is in FP32. The bias has a number per output channel, and is
// INT32 when the output is quantised. An omitted zero point is 0. The output's scale and zero point
// have one element.
struct QuantisedProduct : Operator {
  // clang-format off
  enum Input : uint8_t {
    kInput, kWeights, kInputZeroPoint, kWeightZeroPoint, kInputScale, kWeightScale,
    kBias, kOutputScale, kOutputZeroPoint,
  };
  // clang-format on

  DataType OutputType(size_t output, const ShapeContext& context) const override;

  OutputBounds bounds;
};

// The input's scale and zero point have one element; the weights' may have one per output channel.
// Padding stands for a real zero.
struct QuantisedConv final : QuantisedProduct {
  QuantisedConv(bool scaled, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Conv conv;
};

// Scales and zero points have one element, or one per row of the input ([M] or [..., M, 1]) or per
// column of the weights ([N] or [..., 1, N]). QuantisedMatMul has the attribute "transB".
struct QuantisedMatMul final : QuantisedProduct {
  QuantisedMatMul(bool scaled, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  MatMul matmul;
};

// Quantize(Dequantize(A) + Dequantize(B)) in FP32. A and B broadcast, and have the output's type.
// Scales and zero points have one element.
struct QuantisedAdd final : Operator {
  // clang-format off
  enum Input : uint8_t {
    kA, kAScale, kAZeroPoint, kB, kBScale, kBZeroPoint, kOutputScale, kOutputZeroPoint,
  };
  // clang-format on

  explicit QuantisedAdd(AttributeReader& attributes) : bounds(attributes) {}
  absl::Status InferShapes(ShapeContext& context) const override;

  OutputBounds bounds;
};

}  // namespace sennit::ops
