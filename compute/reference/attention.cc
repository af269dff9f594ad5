#include "graph/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compute/reference/activation.h"
#include "compute/reference/arithmetic.h"
#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "compute/reference/optional_operands.h"

namespace sennit::reference {
namespace {

using ops::Attention;

// The elements of a [batch, heads, length, size] or [batch, length, heads * size] tensor.
struct Heads {
  // Zeros. `stated_heads` is needed at rank 3.
  Heads(const Shape& shape, std::optional<int64_t> stated_heads)
      : is_packed(shape.size() == 3),
        batch(shape[0]),
        heads(is_packed ? *stated_heads : shape[1]),
        length(shape[shape.size() - 2]),
        size(is_packed ? shape[2] / heads : shape[3]),
        elements(ElementCount(shape)) {}
  Heads(const Tensor& tensor, std::optional<int64_t> stated_heads)
      : Heads(tensor.shape(), stated_heads) {
    elements = ToVector<double>(tensor);
  }

  std::span<double> Row(int64_t b, int64_t h, int64_t t) {
    const int64_t row =
        is_packed ? (((b * length) + t) * heads) + h : (((b * heads) + h) * length) + t;
    return std::span(elements).subspan(row * size, size);
  }

  bool is_packed;
  int64_t batch;
  int64_t heads;
  int64_t length;
  int64_t size;
  std::vector<double> elements;
};

void AddScaledRow(double factor, std::span<const double> row, std::span<double> sums) {
  for (size_t i = 0; i < row.size(); ++i) sums[i] += factor * row[i];
}

// The keys or values of the past and then the new ones, at rank 4.
Heads WithPast(const Attention& op, const Call& call, size_t input, size_t past_input) {
  Heads added(call.inputs[input], op.key_heads);
  Heads past = call.has(past_input) ? Heads(call.inputs[past_input], {}) : Heads(Shape(4, 0), {});
  Heads all(Shape{added.batch, added.heads, past.length + added.length, added.size}, {});
  for (int64_t b = 0; b < all.batch; ++b) {
    for (int64_t h = 0; h < all.heads; ++h) {
      for (int64_t t = 0; t < all.length; ++t) {
        std::ranges::copy(t < past.length ? past.Row(b, h, t) : added.Row(b, h, t - past.length),
                          all.Row(b, h, t).begin());
      }
    }
  }
  return all;
}

// All that hides keys from a query or biases its scores.
class KeyMask {
 public:
  KeyMask(const Attention& op, const Call& call, const Heads& query)
      : type_(call.inputs[Attention::kQuery].type()),
        counts_(IntsOrEmpty(call, Attention::kKeyCounts)),
        causal_(op.causal),
        past_(call.has(Attention::kPastKey) ? call.inputs[Attention::kPastKey].shape()[2] : 0),
        heads_(query.heads),
        queries_(query.length) {
    if (!call.has(Attention::kMask)) return;
    const Tensor& mask = call.inputs[Attention::kMask];
    width_ = mask.shape().back();
    rows_ = BroadcastOffsets({mask.shape().begin(), mask.shape().end() - 1},
                             {query.batch, heads_, queries_});
    terms_ = ToVector<double>(mask);
    if (mask.type() != DataType::kBool) return;
    for (double& term : terms_) term = term != 0 ? 0 : Least<double>();
  }

  void Apply(int64_t b, int64_t h, int64_t t, std::vector<double>& scores) const {
    int64_t visible = std::ssize(scores);
    if (!rows_.empty()) {
      visible = width_;
      const int64_t first = rows_[(((b * heads_) + h) * queries_) + t] * width_;
      for (int64_t k = 0; k < width_; ++k) {
        if (terms_[first + k] != 0) scores[k] = Rounded(scores[k] + terms_[first + k]);
      }
    }
    if (causal_) visible = std::min(visible, past_ + t + 1);
    if (!counts_.empty()) visible = std::clamp<int64_t>(counts_[b], 0, visible);
    std::fill(scores.begin() + visible, scores.end(), Least<double>());
  }

 private:
  double Rounded(double x) const {
    if (type_ == DataType::kFloat64) return x;
    const auto single = static_cast<float>(x);
    if (type_ == DataType::kFloat16) return static_cast<float>(Float16(single));
    return type_ == DataType::kBfloat16 ? static_cast<float>(Bfloat16(single)) : single;
  }

  DataType type_;
  Ints counts_;
  bool causal_;
  int64_t past_;
  int64_t heads_;
  int64_t queries_;
  int64_t width_ = 0;
  Offsets rows_;
  std::vector<double> terms_;
};

void ScoresToWeights(const Attention& op, std::vector<double>& scores) {
  const double largest =
      std::accumulate(scores.begin(), scores.end(), Least<double>(), Larger<double>);
  if (op.zero_hidden_rows && largest == Least<double>()) {
    std::ranges::fill(scores, 0);
    return;
  }
  double sum = 0;
  for (double& score : scores) {
    score = std::exp(score - largest);
    sum += score;
  }
  for (double& score : scores) score /= sum;
}

// Turns the products of one query into its weights. Returns them as they are at `scores_stage`.
std::vector<double> WeighKeys(const Attention& op, const KeyMask& mask, int64_t b, int64_t h,
                              int64_t t, std::vector<double>& scores) {
  using enum Attention::Stage;
  std::vector<double> reported;
  if (op.scores_stage == kProduct) reported = scores;
  if (op.softcap > 0) {
    for (double& score : scores) score = op.softcap * std::tanh(score / op.softcap);
  }
  if (op.scores_stage == kCapped) reported = scores;
  mask.Apply(b, h, t, scores);
  if (op.scores_stage == kMasked) reported = scores;
  ScoresToWeights(op, scores);
  return op.scores_stage == kWeights ? scores : reported;
}

absl::Status RunAttention(const Attention& op, const Call& call) {
  Heads query(call.inputs[Attention::kQuery], op.query_heads);
  Heads key = WithPast(op, call, Attention::kKey, Attention::kPastKey);
  Heads value = WithPast(op, call, Attention::kValue, Attention::kPastValue);
  Heads output(call.outputs[Attention::kOutput].shape(), query.heads);
  const KeyMask mask(op, call, query);
  const double scale = op.scale ? *op.scale : 1 / std::sqrt(query.size);
  std::vector<double> all_scores;
  std::vector<double> scores(key.length);
  for (int64_t head = 0; head < query.batch * query.heads; ++head) {
    const int64_t b = head / query.heads;
    const int64_t h = head % query.heads;
    const int64_t shared = h / (query.heads / key.heads);
    for (int64_t t = 0; t < query.length; ++t) {
      const std::span<double> q = query.Row(b, h, t);
      for (int64_t k = 0; k < key.length; ++k) {
        scores[k] =
            scale * std::inner_product(q.begin(), q.end(), key.Row(b, shared, k).begin(), 0.0);
      }
      const std::vector<double> reported = WeighKeys(op, mask, b, h, t, scores);
      if (call.outputs.size() > Attention::kScores) {
        all_scores.insert(all_scores.end(), reported.begin(), reported.end());
      }
      for (int64_t k = 0; k < key.length; ++k) {
        AddScaledRow(scores[k], value.Row(b, shared, k), output.Row(b, h, t));
      }
    }
  }
  Store(output.elements, call.outputs[Attention::kOutput]);
  StoreIfWanted(key.elements, call, Attention::kPresentKey);
  StoreIfWanted(value.elements, call, Attention::kPresentValue);
  StoreIfWanted(all_scores, call, Attention::kScores);
  return absl::OkStatus();
}

// The row of the cosine and sine tables for each [batch, length].
absl::StatusOr<Ints> RotationRows(const Call& call, const Shape& tokens) {
  using enum ops::RotaryEmbedding::Input;
  const Shape& table = call.inputs[kCosines].shape();
  if (!call.has(kPositions)) return BroadcastOffsets({table[0], table[1]}, tokens);
  Ints rows = BroadcastTo<int64_t>(call.inputs[kPositions], tokens);
  for (const int64_t row : rows) {
    if (row < 0 || row >= table[0]) {
      return Invalid("expected a position in [0, %d), got %d", table[0], row);
    }
  }
  return rows;
}

absl::Status RunRotaryEmbedding(const ops::RotaryEmbedding& op, const Call& call) {
  using enum ops::RotaryEmbedding::Input;
  Heads x(call.inputs[kInput], op.heads);
  SENNIT_ASSIGN_OR_RETURN(const Ints rows, RotationRows(call, {x.batch, x.length}));
  const std::vector<double> cosines = ToVector<double>(call.inputs[kCosines]);
  const std::vector<double> sines = ToVector<double>(call.inputs[kSines]);
  const int64_t pairs = call.inputs[kCosines].shape().back();
  for (int64_t token = 0; token < std::ssize(rows); ++token) {
    for (int64_t h = 0; h < x.heads; ++h) {
      const std::span<double> head = x.Row(token / x.length, h, token % x.length);
      for (int64_t i = 0; i < pairs; ++i) {
        const int64_t angle = (rows[token] * pairs) + i;
        double& first = head[op.interleaved ? 2 * i : i];
        double& second = head[op.interleaved ? (2 * i) + 1 : pairs + i];
        const double turned = (cosines[angle] * first) - (sines[angle] * second);
        second = (sines[angle] * first) + (cosines[angle] * second);
        first = turned;
      }
    }
  }
  Store(x.elements, call.outputs[0]);
  return absl::OkStatus();
}

// sums += factor * S^T vector, for the state S of one head.
void Recall(Heads& state, int64_t b, int64_t h, std::span<const double> vector, double factor,
            std::span<double> sums) {
  for (int64_t i = 0; i < state.length; ++i) {
    AddScaledRow(factor * vector[i], state.Row(b, h, i), sums);
  }
}

absl::Status RunLinearAttention(const ops::LinearAttention& op, const Call& call) {
  using Op = ops::LinearAttention;
  Heads query(call.inputs[Op::kQuery], op.query_heads);
  Heads key(call.inputs[Op::kKey], op.key_heads);
  Heads value(call.inputs[Op::kValue], op.key_heads);
  Heads output(call.outputs[Op::kOutput].shape(), op.query_heads);
  Heads state(call.outputs[Op::kPresentState].shape(), {});
  state.elements = ElementsOrZeros(call, Op::kPastState, std::ssize(state.elements));
  const Shape per_head = {key.batch, key.length, key.heads};
  Heads decay =
      call.has(Op::kDecay) ? Heads(call.inputs[Op::kDecay], key.heads) : Heads(per_head, key.heads);
  Heads beta(per_head, key.heads);
  if (call.has(Op::kBeta)) beta.elements = BroadcastTo<double>(call.inputs[Op::kBeta], per_head);
  const double scale = op.scale != 0 ? op.scale : 1 / std::sqrt(key.size);
  const int64_t group = query.heads / key.heads;

  for (int64_t head = 0; head < key.batch * key.heads; ++head) {
    const int64_t b = head / key.heads;
    const int64_t h = head % key.heads;
    for (int64_t t = 0; t < key.length; ++t) {
      const std::span<double> k = key.Row(b, h, t);
      const std::span<double> v = value.Row(b, h, t);
      for (int64_t i = 0; i < key.size; ++i) {
        const double kept = std::exp(decay.Row(b, h, t)[i % decay.size]);
        for (double& element : state.Row(b, h, i)) element *= kept;
      }
      if (call.has(Op::kBeta)) Recall(state, b, h, k, -1, v);
      const double rate = call.has(Op::kBeta) ? beta.Row(b, h, t)[0] : 1;
      for (int64_t i = 0; i < key.size; ++i) AddScaledRow(rate * k[i], v, state.Row(b, h, i));
      for (int64_t reader = h * group; reader < (h + 1) * group; ++reader) {
        Recall(state, b, h, query.Row(b, reader, t), scale, output.Row(b, reader, t));
      }
    }
  }
  Store(output.elements, call.outputs[Op::kOutput]);
  Store(state.elements, call.outputs[Op::kPresentState]);
  return absl::OkStatus();
}

absl::Status RunCausalConvWithState(const ops::CausalConvWithState& op, const Call& call) {
  using Op = ops::CausalConvWithState;
  const Shape& shape = call.inputs[Op::kInput].shape();
  const int64_t rows = shape[0] * shape[1];
  const int64_t length = shape[2];
  const int64_t taps = call.inputs[Op::kWeights].shape()[2];
  const std::vector<double> weights = ToVector<double>(call.inputs[Op::kWeights]);
  const std::vector<double> bias = ElementsOrZeros(call, Op::kBias, shape[1]);
  std::vector<double> state = ElementsOrZeros(call, Op::kPastState, rows * (taps - 1));
  std::vector<double> x = ToVector<double>(call.inputs[Op::kInput]);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t channel = row % shape[1];
    const auto kernel = weights.begin() + (channel * taps);
    const auto carried = state.begin() + (row * (taps - 1));
    const auto signal = x.begin() + (row * length);
    std::vector<double> padded(carried, carried + (taps - 1));
    padded.insert(padded.end(), signal, signal + length);
    for (int64_t t = 0; t < length; ++t) {
      signal[t] = Activate(op.activation,
                           std::inner_product(kernel, kernel + taps, &padded[t], bias[channel]));
    }
    std::copy(padded.begin() + length, padded.end(), carried);
  }
  Store(x, call.outputs[Op::kOutput]);
  Store(state, call.outputs[Op::kPresentState]);
  return absl::OkStatus();
}

}  // namespace

void AddAttention(Implementations& implementations) {
  AddEach(implementations, {"Attention", ops::kFusedAttention}, RunAttention);
  implementations.Add("CausalConvWithState", RunCausalConvWithState);
  implementations.Add("LinearAttention", RunLinearAttention);
  implementations.Add("RotaryEmbedding", RunRotaryEmbedding);
}

}  // namespace sennit::reference
