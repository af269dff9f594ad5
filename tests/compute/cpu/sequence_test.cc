#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

#include "graph/ops/attention.h"
#include "tests/compute/cpu/harness.h"

namespace sennit::cpu {
namespace {

constexpr float kHiddenKey = -std::numeric_limits<float>::infinity();

// Each leading axis may broadcast. Now and then the mask hides every key of its first row.
Tensor AnyAttentionMask(Trial& t, Shape shape, bool as_bool) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (t.Chance(2)) shape[axis] = 1;
  }
  shape.erase(shape.begin(), shape.begin() + t.Between(0, 2));
  Tensor terms = t.Random(shape);
  std::ranges::replace_if(terms.elements<float>(), [](float x) { return x < -0.5F; }, kHiddenKey);
  if (t.Chance(3)) std::fill_n(terms.elements<float>().begin(), shape.back(), kHiddenKey);
  if (!as_bool) return terms;
  Tensor shown = Tensor::Allocate(DataType::kBool, shape).value();
  std::ranges::transform(terms.elements<float>(), shown.bytes().begin(),
                         [](float x) { return static_cast<std::byte>(x != kHiddenKey); });
  return shown;
}

struct AttentionCase {
  explicit AttentionCase(Trial& t)
      : batch(t.Between(1, 2)),
        key_heads(t.Between(1, 2)),
        heads(key_heads * t.Between(1, 2)),
        queries(t.OneOf({1, 7, 27, 50})),
        keys(t.OneOf({1, 16, 33, 70})),
        size(t.OneOf({1, 8, 13})),
        value_size(t.OneOf({3, 16, 67})) {
    const bool packed = t.Chance(2);
    const auto add = [&](int64_t count, int64_t length, int64_t width) {
      inputs.push_back(t.Input(packed ? Shape{batch, length, count * width}
                                      : Shape{batch, count, length, width}));
    };
    add(heads, queries, size);
    add(key_heads, keys, size);
    add(key_heads, keys, value_size);
    attributes = {
        {"q_num_heads", heads}, {"kv_num_heads", key_heads}, {"is_causal", t.Between(0, 1)}};
    if (t.Chance(2)) attributes["scale"] = t.OneOf({1.F, -0.5F});
  }

  int64_t batch, key_heads, heads, queries, keys, size, value_size;
  std::vector<ValueId> inputs;
  Attributes attributes;
};

TEST(CpuSequence, FusedAttention) {
  Sweep(24, [](Trial& t) {
    AttentionCase c(t);
    if (!t.Chance(4)) {
      c.inputs.push_back(
          t.Input(AnyAttentionMask(t, {c.batch, c.heads, c.queries, c.keys}, false)));
    }
    c.attributes["zero_hidden_rows"] = t.Between(0, 1);
    t.ExpectMatches({t.writer.Add(ops::kFusedAttention, c.inputs, c.attributes)}, "attention");
  });
}

TEST(CpuSequence, AttentionWithPastOrKeyCounts) {
  Sweep(32, [](Trial& t) {
    using enum ops::Attention::Input;
    AttentionCase c(t);
    c.inputs.resize(kKeyCounts + 1, kNoValue);
    const int64_t past = t.OneOf({0, 5});
    if (past > 0) {
      c.inputs[kPastKey] = t.Input(Shape{c.batch, c.key_heads, past, c.size});
      c.inputs[kPastValue] = t.Input(Shape{c.batch, c.key_heads, past, c.value_size});
    } else if (t.Chance(2)) {
      Ints counts(c.batch);
      for (int64_t& count : counts) count = t.Between(-1, c.keys + 1);
      c.inputs[kKeyCounts] = t.Input(Tensor::Vector(counts));
    }
    if (t.Chance(2)) {
      const int64_t width = t.Chance(3) ? t.Between(1, c.keys) : past + c.keys;
      c.inputs[kMask] =
          t.Input(AnyAttentionMask(t, {c.batch, c.heads, c.queries, width}, t.Chance(2)));
    }
    if (t.Chance(3)) c.attributes["softcap"] = 0.7F;
    const size_t outputs = past > 0 || t.Chance(3) ? 3 : 1;
    t.ExpectMatches(t.writer.AddMany("Attention", c.inputs, c.attributes, outputs), "attention");
  });
}

ValueId InputWithAnyMean(Trial& t, const Shape& shape) {
  const Tensor x = t.Random(shape);
  const float mean = t.OneOf({0.F, 1e5F});
  for (float& element : x.elements<float>()) element += mean;
  if (t.Chance(5)) x.elements<float>().back() = std::numeric_limits<float>::quiet_NaN();
  return t.Input(x);
}

TEST(CpuSequence, LayerAndRmsNormalisation) {
  Sweep(24, [](Trial& t) {
    const Shape shape{t.OneOf({1, 19}), t.Between(1, 3), t.OneOf({1, 5, 32, 77, 900})};
    const int64_t axis = t.Between(1, 2);
    const Shape row(shape.begin() + axis, shape.end());
    std::vector<ValueId> inputs = {InputWithAnyMean(t, shape), t.Weights(row)};
    const bool centred = !t.Chance(3);
    if (centred && t.Chance(2)) inputs.push_back(t.Weights(row));
    t.ExpectMatches({t.writer.Add(centred ? "LayerNormalization" : "RMSNormalization", inputs,
                                  {{"axis", axis}})},
                    "standardise");
  });
}

TEST(CpuSequence, GroupAndInstanceNormalisation) {
  Sweep(16, [](Trial& t) {
    const int64_t groups = t.Between(1, 3);
    const int64_t channels = groups * t.Between(1, 3);
    const std::vector<ValueId> inputs = {
        InputWithAnyMean(t, {t.Between(1, 2), channels, t.OneOf({1, 35}), t.OneOf({1, 7, 64})}),
        t.Weights({channels}), t.Weights({channels})};
    t.ExpectMatches(
        {t.Chance(2) ? t.writer.Add("InstanceNormalization", inputs)
                     : t.writer.Add("GroupNormalization", inputs, {{"num_groups", groups}})},
        "standardise");
  });
}

TEST(CpuSequence, SoftmaxOnAnyAxis) {
  Sweep(32, [](Trial& t) {
    const Tensor x = t.Random({t.Between(1, 3), t.Between(1, 40), t.OneOf({1, 5, 70, 150})}, 30);
    x.elements<float>()[0] = t.OneOf({kHiddenKey, -kHiddenKey, 1000.F, 0.F});
    const bool logarithm = t.Chance(2);
    t.ExpectMatches({t.writer.Add(logarithm ? "LogSoftmax" : "Softmax", {t.Input(x)},
                                  {{"axis", t.Between(-1, 1)}})},
                    "softmax", logarithm ? 1 : 1e-32F);
  });
}

TEST(CpuSequence, RecurrentCells) {
  Sweep(48, [](Trial& t) {
    const int64_t gates = t.OneOf({1, 3, 4});
    const std::string direction = t.OneOf({"forward", "reverse", "bidirectional"});
    const int64_t count = direction == "bidirectional" ? 2 : 1;
    const int64_t layout = t.Between(0, 1);
    const int64_t steps = t.Between(1, 4);
    const int64_t batch = t.OneOf({1, 3, 26});
    const int64_t size = t.Between(1, 9);
    const int64_t hidden = t.OneOf({1, 16, 21, batch > 3 ? 5 : 70});
    Attributes attributes = {{"direction", direction}, {"layout", layout}, {"hidden_size", hidden}};
    if (gates == 3) attributes["linear_before_reset"] = t.Between(0, 1);
    if (gates == 1)
      attributes["activations"] = Strings(count, t.OneOf({"Tanh", "Relu", "HardSigmoid"}));

    std::vector<int32_t> lengths(batch);
    for (int32_t& length : lengths) length = static_cast<int32_t>(t.Between(0, steps));
    std::vector<ValueId> inputs = {
        t.Input(layout == 1 ? Shape{batch, steps, size} : Shape{steps, batch, size}),
        t.Weights({count, gates * hidden, size}, 0.5F),
        t.Weights({count, gates * hidden, hidden}, 0.2F),
        t.Chance(3) ? kNoValue : t.Weights({count, 2 * gates * hidden}),
        t.Chance(2) ? kNoValue : t.Input(Tensor::Vector(lengths))};
    const size_t states = gates == 4 ? 2 : 1;
    const Shape state = layout == 1 ? Shape{batch, count, hidden} : Shape{count, batch, hidden};
    for (size_t i = 0; i < states; ++i) inputs.push_back(t.Chance(3) ? kNoValue : t.Input(state));
    const char* gated = gates == 3 ? "GRU" : "LSTM";
    t.ExpectMatches(t.writer.AddMany(gates == 1 ? "RNN" : gated, inputs, attributes,
                                     t.Chance(4) ? 1 : 1 + states),
                    "recurrent");
  });
}

}  // namespace
}  // namespace sennit::cpu
