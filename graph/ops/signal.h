// Spectra of signals. The last axis of a signal holds a real number, or a real and an imaginary
// part.
#pragma once

#include "graph/core/operator.h"

namespace sennit::ops {

// One-sided, the forward transform takes a real signal and the inverse gives one.
struct Dft final : Operator {
  enum Input : uint8_t { kInput, kLength, kAxis };
  static constexpr int64_t kDefaultAxis = -2;

  explicit Dft(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;
  // The length of the transform of an axis, if none is stated.
  Dim DefaultLength(Dim extent) const { return inverse && onesided ? (extent - 1) * 2 : extent; }

  bool inverse;
  bool onesided;
};

// A real signal may also be [batch, length], which is what PyTorch writes.
struct Stft final : Operator {
  enum Input : uint8_t { kSignal, kStep, kWindow, kFrameLength };

  explicit Stft(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  bool onesided;
};

// HannWindow, HammingWindow and BlackmanWindow.
struct CosineWindow final : Operator {
  enum class Kind : uint8_t { kHann, kHamming, kBlackman };

  CosineWindow(Kind kind, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  Kind kind;
  bool periodic;
  DataType type;
};

struct MelWeightMatrix final : Operator {
  enum Input : uint8_t { kMelBins, kDftLength, kSampleRate, kLowerEdge, kUpperEdge };

  explicit MelWeightMatrix(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;

  DataType type;
};

}  // namespace sennit::ops
