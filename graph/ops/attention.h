// Attention, and the operators around it in sequence models.
#pragma once

#include "graph/core/operator.h"
#include "graph/ops/activation.h"

namespace sennit::ops {

inline constexpr std::string_view kFusedAttention = "ai.sennit.FusedAttention";

// Attention and FusedAttention: Y = softmax(cap(scale * Q K^T) + mask) V, for each head.
// Q, K, V and Y are all [batch, heads, length, size] or all [batch, length, heads * size]; past and
// present keys and values always have the first form. Consecutive query heads share a key head.
//
// The mask broadcasts to [batch, query heads, queries, keys], except along its last axis: keys past
// its end are hidden. A BOOL mask hides where it is false. Any other is added in Q's precision, so
// a row of huge negative numbers swamps its scores and weighs all keys alike.
struct Attention final : Operator {
  enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };
  enum Output : uint8_t { kOutput, kPresentKey, kPresentValue, kScores };
  // What `kScores` holds. The numbers are those of "qk_matmul_output_mode".
  enum class Stage : uint8_t { kProduct, kCapped, kMasked, kWeights };

  Attention(bool fused, AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  // Needed at rank 3.
  std::optional<int64_t> query_heads;
  std::optional<int64_t> key_heads;
  // Empty: 1 / sqrt(size).
  std::optional<float> scale;
  // If positive, cap(x) = softcap * tanh(x / softcap).
  float softcap;
  // Query i sees the past and the new keys up to i.
  bool causal;
  Stage scores_stage = Stage::kProduct;
  // Whether a query whose keys are all hidden gives zeros rather than NaN. Only FusedAttention can
  // say no, as it must to stand for a bare Softmax.
  bool zero_hidden_rows = true;
};

// Rotates pairs among the first `rotated_size` elements of each head by the angles of its position.
struct RotaryEmbedding final : Operator {
  enum Input : uint8_t { kInput, kCosines, kSines, kPositions };

  explicit RotaryEmbedding(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;

  // Needed at rank 3.
  std::optional<int64_t> heads;
  // 0: the whole head.
  int64_t rotated_size;
  // A pair is two neighbours, rather than one element from each half.
  bool interleaved;
};

// Each key head keeps a state S of [key size, value size]. At every step it decays by exp(decay),
// gains k (x) v, or k (x) beta * (v - S^T k) under the delta rule, and gives scale * S^T q.
struct LinearAttention final : Operator {
  enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kBeta };
  enum Output : uint8_t { kOutput, kPresentState };
  enum class Rule : uint8_t { kLinear, kGated, kDelta, kGatedDelta };

  explicit LinearAttention(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  DataType OutputType(size_t output, const ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  int64_t query_heads;
  int64_t key_heads;
  // 0: 1 / sqrt(key size).
  float scale;
  // The decay and beta are present exactly if the rule uses them.
  Rule rule;
};

// A depthwise convolution over [batch, channels, length], whose state holds the taps - 1 positions
// before the input.
struct CausalConvWithState final : Operator {
  enum Input : uint8_t { kInput, kWeights, kBias, kPastState };
  enum Output : uint8_t { kOutput, kPresentState };

  explicit CausalConvWithState(AttributeReader& attributes);
  absl::Status InferShapes(ShapeContext& context) const override;
  double Flops(const ShapeContext& context) const override;

  Activation activation;
};

}  // namespace sennit::ops
