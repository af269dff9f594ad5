#include "graph/ops/attention.h"

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

struct HeadDims {
  Dims split() const { return {batch, heads, length, size}; }
  Dims packed() const { return {batch, length, heads * size}; }

  Dim batch;
  Dim heads;
  Dim length;
  Dim size;
};

absl::StatusOr<HeadDims> ReadHeadDims(std::string_view what, const Dims& dims,
                                      std::optional<int64_t> heads) {
  if (dims.size() == 4) return HeadDims{dims[0], dims[1], dims[2], dims[3]};
  if (dims.size() != 3) {
    return Invalid("expected %s of rank 3 or 4, got shape %s", what, ToString(dims));
  }
  if (!heads || *heads < 1 || *heads > kMaxElements) {
    return Invalid("expected a number of heads in [1, %d] for %s of rank 3, got %d", kMaxElements,
                   what, heads.value_or(0));
  }
  if (dims[2].is_number() && dims[2].number() % *heads != 0) {
    return Invalid("expected %s to divide into %d heads, got shape %s", what, *heads,
                   ToString(dims));
  }
  return HeadDims{dims[0], *heads, dims[1], dims[2] / *heads};
}

struct AttentionDims {
  HeadDims query;
  HeadDims key;
  HeadDims value;
};

// Of inputs 0 to 2, checked against each other.
absl::StatusOr<AttentionDims> ReadAttentionDims(const ShapeContext& context,
                                                std::optional<int64_t> query_heads,
                                                std::optional<int64_t> key_heads) {
  SENNIT_ASSIGN_OR_RETURN(const HeadDims q, ReadHeadDims("Q", context.dims(0), query_heads));
  SENNIT_ASSIGN_OR_RETURN(const HeadDims k, ReadHeadDims("K", context.dims(1), key_heads));
  SENNIT_ASSIGN_OR_RETURN(const HeadDims v, ReadHeadDims("V", context.dims(2), key_heads));
  if (q.heads.is_number() && k.heads.is_number() &&
      (k.heads == 0 || q.heads.number() % k.heads.number() != 0)) {
    return Invalid("expected a multiple of the %d key heads as query heads, got %d",
                   k.heads.number(), q.heads.number());
  }
  const auto form = context.rank(0) == 3 ? &HeadDims::packed : &HeadDims::split;
  const HeadDims key{q.batch, k.heads, k.length, q.size};
  const HeadDims value{q.batch, k.heads, k.length, v.size};
  if (Conflict(q.size, k.size)) {
    return Invalid("expected key heads of size %d, got %d", q.size.number(), k.size.number());
  }
  SENNIT_RETURN_IF_ERROR(CheckDims("K", context, 1, (key.*form)()));
  SENNIT_RETURN_IF_ERROR(CheckDims("V", context, 2, (value.*form)()));
  return AttentionDims{q, key, value};
}

// Checks the past against the new keys and values, and returns the length of both together.
absl::StatusOr<Dim> TotalKeyCount(const ShapeContext& context, AttentionDims dims) {
  using enum Attention::Input;
  if (context.has(kPastKey) != context.has(kPastValue)) {
    return Invalid("expected both past_key and past_value, or neither");
  }
  const Dim added = dims.key.length;
  if (!context.has(kPastKey)) return added;
  if (context.has(kKeyCounts)) return Invalid("expected nonpad_kv_seqlen or a past, got both");
  SENNIT_RETURN_IF_ERROR(CheckRank("past_key", context.dims(kPastKey), 4));
  dims.key.length = dims.value.length = context.dims(kPastKey)[2];
  SENNIT_RETURN_IF_ERROR(CheckDims("past_key", context, kPastKey, dims.key.split()));
  SENNIT_RETURN_IF_ERROR(CheckDims("past_value", context, kPastValue, dims.value.split()));
  return dims.key.length + added;
}

absl::Status CheckAttentionMask(const Dims& mask, Dims scores) {
  SENNIT_RETURN_IF_ERROR(CheckMinRank("a mask", mask, 1));
  if (mask.back().is_number() && scores.back().is_number()) {
    if (mask.back().number() > scores.back().number()) {
      return Invalid("expected a mask for %d keys at most, got shape %s", scores.back().number(),
                     ToString(mask));
    }
    scores.back() = mask.back();
  }
  return CheckBroadcastsTo("a mask", mask, scores);
}

// An input of LinearAttention that only some rules take: [batch, length, one of two widths].
absl::Status CheckRuleInput(std::string_view what, const ShapeContext& context, size_t input,
                            bool is_used, const HeadDims& key, Dim other_width) {
  if (context.has(input) != is_used) {
    return Invalid("the update rule %s %s", is_used ? "needs" : "does not take", what);
  }
  if (CheckDims(what, context, input, {key.batch, key.length, other_width}).ok()) {
    return absl::OkStatus();
  }
  return CheckDims(what, context, input, {key.batch, key.length, key.heads});
}

}  // namespace

Attention::Attention(bool fused, AttributeReader& attributes)
    : query_heads(attributes.Find<int64_t>("q_num_heads")),
      key_heads(attributes.Find<int64_t>("kv_num_heads")),
      scale(attributes.Find<float>("scale")),
      softcap(attributes.Get<float>("softcap")),
      causal(attributes.Flag("is_causal")) {
  attributes.Ignore("softmax_precision");
  if (fused) zero_hidden_rows = attributes.Flag("zero_hidden_rows");
  const auto mode = attributes.Get<int64_t>("qk_matmul_output_mode");
  if (mode < 0 || mode > static_cast<int64_t>(Stage::kWeights)) {
    attributes.Fail(Invalid("expected 'qk_matmul_output_mode' in [0, 3], got %d", mode));
  } else {
    scores_stage = static_cast<Stage>(mode);
  }
}

absl::Status Attention::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(AttentionDims dims, ReadAttentionDims(context, query_heads, key_heads));
  SENNIT_ASSIGN_OR_RETURN(const Dim keys, TotalKeyCount(context, dims));
  const HeadDims& query = dims.query;
  const Dims scores = {query.batch, query.heads, query.length, keys};
  if (context.has(kMask)) SENNIT_RETURN_IF_ERROR(CheckAttentionMask(context.dims(kMask), scores));
  SENNIT_RETURN_IF_ERROR(CheckDims("nonpad_kv_seqlen", context, kKeyCounts, {query.batch}));
  if (context.has(kPastValue) && context.type(kPastValue) != context.type(kValue)) {
    return Invalid("expected past_value of type %s, got %s", ToString(context.type(kValue)),
                   ToString(context.type(kPastValue)));
  }
  const HeadDims output{query.batch, query.heads, query.length, dims.value.size};
  dims.key.length = dims.value.length = keys;
  context.SetDims(kOutput, context.rank(kQuery) == 3 ? output.packed() : output.split());
  context.SetDims(kPresentKey, dims.key.split());
  context.SetDims(kPresentValue, dims.value.split());
  context.SetDims(kScores, scores);
  return absl::OkStatus();
}

DataType Attention::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return context.type(kValue);
}

double Attention::Flops(const ShapeContext& context) const {
  Dim keys = context.dims(kKey)[context.rank(kKey) - 2];
  if (context.has(kPastKey)) keys = keys + context.dims(kPastKey)[2];
  return 2 * static_cast<double>(keys.number()) *
         (Volume(context.dims(kQuery)) + Volume(*context.output(kOutput).dims));
}

RotaryEmbedding::RotaryEmbedding(AttributeReader& attributes)
    : heads(attributes.Find<int64_t>("num_heads")),
      rotated_size(attributes.Get<int64_t>("rotary_embedding_dim")),
      interleaved(attributes.Flag("interleaved")) {}

absl::Status RotaryEmbedding::InferShapes(ShapeContext& context) const {
  SENNIT_ASSIGN_OR_RETURN(const HeadDims x, ReadHeadDims("an input", context.dims(kInput), heads));
  const Dim rotated = rotated_size == 0 ? x.size : Dim(rotated_size);
  if (rotated.is_number() && (rotated.number() < 0 || rotated.number() % 2 != 0 ||
                              (x.size.is_number() && rotated.number() > x.size.number()))) {
    return Invalid("expected to rotate an even part of a head of size %s, got %d",
                   ToString(x.size, {}), rotated.number());
  }
  const Dims& table = context.dims(kCosines);
  const bool has_positions = context.has(kPositions);
  SENNIT_RETURN_IF_ERROR(CheckRank("cos_cache", table, has_positions ? 2 : 3));
  Dims expected = table;
  expected.back() = rotated / 2;
  SENNIT_RETURN_IF_ERROR(CheckDims("cos_cache", context, kCosines, expected));
  SENNIT_RETURN_IF_ERROR(CheckDims("sin_cache", context, kSines, expected));
  SENNIT_RETURN_IF_ERROR(
      has_positions
          ? CheckBroadcastsTo("position_ids", context.dims(kPositions), {x.batch, x.length})
          : CheckBroadcastsTo("cos_cache", table, {x.batch, x.length, table.back()}));
  context.SetDims(0, context.dims(kInput));
  return absl::OkStatus();
}

LinearAttention::LinearAttention(AttributeReader& attributes)
    : query_heads(attributes.Require<int64_t>("q_num_heads")),
      key_heads(attributes.Require<int64_t>("kv_num_heads")),
      scale(attributes.Get<float>("scale")),
      rule(attributes.Choice<Rule>("update_rule", {{"gated_delta", Rule::kGatedDelta},
                                                   {"linear", Rule::kLinear},
                                                   {"gated", Rule::kGated},
                                                   {"delta", Rule::kDelta}})) {
  attributes.Ignore("chunk_size");
}

absl::Status LinearAttention::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckRank("Q", context.dims(kQuery), 3));
  SENNIT_ASSIGN_OR_RETURN(const AttentionDims dims,
                          ReadAttentionDims(context, query_heads, key_heads));
  const auto& [query, key, value] = dims;
  SENNIT_RETURN_IF_ERROR(CheckDims("K", context, kKey, {query.batch, query.length, Dim()}));
  const bool is_gated = rule == Rule::kGated || rule == Rule::kGatedDelta;
  const bool is_delta = rule == Rule::kDelta || rule == Rule::kGatedDelta;
  SENNIT_RETURN_IF_ERROR(
      CheckRuleInput("a decay", context, kDecay, is_gated, key, key.heads * key.size));
  SENNIT_RETURN_IF_ERROR(CheckRuleInput("a beta", context, kBeta, is_delta, key, 1));
  const Dims state = {query.batch, key.heads, key.size, value.size};
  SENNIT_RETURN_IF_ERROR(CheckDims("past_state", context, kPastState, state));
  context.SetDims(kOutput, {query.batch, query.length, query.heads * value.size});
  context.SetDims(kPresentState, state);
  return absl::OkStatus();
}

DataType LinearAttention::OutputType(size_t /*output*/, const ShapeContext& context) const {
  return context.type(context.has(kPastState) ? kPastState : kQuery);
}

double LinearAttention::Flops(const ShapeContext& context) const {
  const Dim value_size = context.dims(kValue)[2] / key_heads;
  return 2 * static_cast<double>(value_size.number()) *
         (Volume(context.dims(kQuery)) + (2 * Volume(context.dims(kKey))));
}

CausalConvWithState::CausalConvWithState(AttributeReader& attributes)
    : activation{attributes.Choice<Activation::Kind>("activation",
                                                     {{"none", Activation::Kind::kNone},
                                                      {"silu", Activation::Kind::kSilu},
                                                      {"swish", Activation::Kind::kSilu}})} {}

absl::Status CausalConvWithState::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  SENNIT_RETURN_IF_ERROR(CheckRank("an input", input, 3));
  SENNIT_RETURN_IF_ERROR(CheckDims("weights", context, kWeights, {input[1], 1, Dim()}));
  const Dim taps = context.dims(kWeights)[2];
  if (taps == 0) return Invalid("expected a kernel of one tap or more, got none");
  const Dims state = {input[0], input[1], taps - 1};
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, {input[1]}));
  SENNIT_RETURN_IF_ERROR(CheckDims("past_state", context, kPastState, state));
  context.SetDims(kOutput, input);
  context.SetDims(kPresentState, state);
  return absl::OkStatus();
}

double CausalConvWithState::Flops(const ShapeContext& context) const {
  return 2 * Volume(context.dims(kInput)) * static_cast<double>(context.dims(kWeights)[2].number());
}

void AddAttentionSchemas(Schemas& schemas) {
  constexpr Operand kExtra = Optional(kData);
  constexpr Operand kAnyFloat = Of(kFloatTypes);
  constexpr Operand kMask = Optional(Of(kFixedSizeTypes));
  constexpr Operand kIndices = Optional(Of(DataType::kInt64));
  schemas.push_back(
      {.name = "Attention",
       .types = kFloatTypes,
       .inputs = {kData, kData, kAnyFloat, kMask, kExtra, Optional(kAnyFloat), kIndices},
       .outputs = {kData, kExtra, Optional(kAnyFloat), kExtra},
       .create = Create<Attention, false>});
  schemas.push_back({.name = kFusedAttention,
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kData, kExtra},
                     .create = Create<Attention, true>});
  schemas.push_back({.name = "RotaryEmbedding",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kData, kIndices},
                     .create = Create<RotaryEmbedding>});
  schemas.push_back({.name = "LinearAttention",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kData, Optional(kAnyFloat), kExtra, kExtra},
                     .outputs = {kData, kAnyFloat},
                     .create = Create<LinearAttention>});
  schemas.push_back({.name = "CausalConvWithState",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, kExtra, kExtra},
                     .outputs = {kData, kData},
                     .create = Create<CausalConvWithState>});
}

}  // namespace sennit::ops
