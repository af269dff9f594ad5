// Operators that compute each output element from the input elements at the same position.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

struct Unary final : Operator {
  // clang-format off
  enum class Function : uint8_t {
    kAbs, kNeg, kSign, kCeil, kFloor, kRound, kReciprocal, kSqrt, kExp, kLog, kErf,
    kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
    kRelu, kLeakyRelu, kThresholdedRelu, kElu, kSelu, kCelu, kShrink, kSigmoid, kHardSigmoid,
    kHardSwish, kSwish, kGelu, kGeluTanh, kSoftplus, kSoftsign, kMish,
    kNot, kBitwiseNot, kIsNan, kIsInf,
  };
  // clang-format on

  Unary(Function function, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  Function function;
  // ONNX's attributes of these names. Also Selu's gamma in `beta`, Shrink's lambd and bias, and
  // IsInf's detect_negative and detect_positive.
  float alpha = 0;
  float beta = 0;
};

// Inputs X and the optional scalars min and max.
struct Clip final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

// Inputs broadcast against each other. Sum (`kAdd`), Mean, Min and Max take one input or more, and
// the rest exactly two. Both inputs have one type, except for Pow.
struct Binary final : Operator {
  // clang-format off
  enum class Function : uint8_t {
    kAdd, kSub, kMul, kDiv, kPow, kMin, kMax, kMean, kPRelu,
    kMod,   // Takes the divisor's sign.
    kFmod,  // Takes the dividend's sign.
    kEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual,
    kAnd, kOr, kXor,  // Bit by bit, and so also on BOOL.
    kShiftLeft, kShiftRight,
  };
  // clang-format on

  Binary(Function function, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  Function function;
};

// Inputs condition, X and Y, which broadcast.
struct Where final : Operator {
  absl::Status InferShapes(ShapeContext& context) const override;
};

// Cast and CastLike.
struct Cast final : Operator {
  Cast(bool like, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  // Empty for CastLike, which takes the type of input 1.
  std::optional<DataType> to;
};

}  // namespace sennit::ops
