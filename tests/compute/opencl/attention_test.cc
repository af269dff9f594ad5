#include "graph/ops/attention.h"

#include <algorithm>
#include <limits>

#include "compute/opencl/attention/packed_attention.h"
#include "graph/ops/matmul.h"
#include "tests/compute/opencl/harness.h"

namespace sennit::opencl {
namespace {

struct AttentionLayer {
  AttentionLayer(Trial& t, int64_t key_size, int64_t value_size) {
    const int64_t key_heads = t.Between(1, 2);
    scores = {t.Between(1, 2), key_heads * t.Between(1, 2), t.OneOf({1, 9, 35}),
              t.OneOf({1, 32, 70})};
    const bool packed = t.Chance(2);
    const auto heads = [&](int64_t count, int64_t length, int64_t size) {
      return t.Input(packed ? Shape{scores[0], length, count * size}
                            : Shape{scores[0], count, length, size});
    };
    inputs = {heads(scores[1], scores[2], key_size), heads(key_heads, scores[3], key_size),
              heads(key_heads, scores[3], value_size)};
    attributes = {
        {"q_num_heads", scores[1]}, {"kv_num_heads", key_heads}, {"is_causal", t.Between(0, 1)}};
    if (t.Chance(2)) attributes["scale"] = t.OneOf({1.F, -0.5F});
  }

  // Broadcasts along some axes, and may end early. About a quarter of its terms are `hidden`, and
  // perhaps all of its first row.
  Tensor AnyMask(Trial& t, float hidden) const {
    Shape shape = scores;
    for (int64_t& extent : std::span(shape).first(3)) extent = t.OneOf({extent, int64_t{1}});
    if (t.Chance(4)) shape[3] = t.Between(1, shape[3]);
    shape.erase(shape.begin(), shape.begin() + t.Between(0, 3));
    Tensor mask = t.Random(shape);
    std::ranges::replace_if(mask.elements<float>(), [](float x) { return x > 0.5F; }, hidden);
    if (t.Chance(2)) std::ranges::fill(mask.elements<float>().first(shape.back()), hidden);
    return mask;
  }

  // [batch, heads, queries, keys].
  Shape scores;
  std::vector<ValueId> inputs;
  Attributes attributes;
};

TEST(OpenClAttention, MasksAndSharedHeads) {
  Sweep(12, [](Trial& t) {
    using Limits = std::numeric_limits<float>;
    AttentionLayer layer(t, t.OneOf({8, 32}), t.OneOf({20, 32}));
    const float hidden = t.OneOf({-Limits::infinity(), Limits::lowest()});
    if (!t.Chance(4)) layer.inputs.push_back(t.Input(layer.AnyMask(t, hidden)));
    layer.attributes["zero_hidden_rows"] = t.Between(0, 1);
    t.ExpectMatches({t.writer.Add(ops::kFusedAttention, layer.inputs, layer.attributes)},
                    "attention");
  });
}

TEST(OpenClAttention, OddHeadsFlagsKeyCountsAndCap) {
  Sweep(8, [](Trial& t) {
    AttentionLayer layer(t, t.OneOf({1, 13}), t.OneOf({35, 50}));
    const Tensor terms = layer.AnyMask(t, 0);
    const Tensor flags = Tensor::Allocate(DataType::kBool, terms.shape()).value();
    ConvertElements(terms, flags);
    Ints counts(layer.scores[0]);
    for (int64_t& count : counts) count = t.Between(-1, layer.scores[3] + 1);
    layer.inputs.insert(layer.inputs.end(),
                        {t.Input(flags), kNoValue, kNoValue, t.Input(Tensor::Vector(counts))});
    layer.attributes["softcap"] = 0.7F;
    t.only = "16x32";
    t.ExpectMatches({t.writer.Add("Attention", layer.inputs, layer.attributes)}, "attention");
  });
}

// Queries, keys and values as columns of one tensor, or as projections of it.
std::vector<ValueId> OperandsOfOneSource(Trial& t, std::string_view op_type) {
  const auto list = [&](const Ints& numbers) { return t.writer.Constant(Tensor::Vector(numbers)); };
  const Ints widths = {16, 8, 12};
  const ValueId x = t.Input(Shape{2, 9, 36});
  if (op_type == "Split") return t.writer.AddMany("Split", {x, list(widths)}, {{"axis", -1L}}, 3);
  std::vector<ValueId> operands;
  for (const int64_t width : widths) {
    if (op_type == "Slice") {
      const int64_t start = 4 * t.Between(0, 4) - (t.Chance(2) ? 36 : 0);
      operands.push_back(
          t.writer.Add("Slice", {x, list({start}), list({start + width}), list({-1})}));
    } else {
      const ValueId bias = width == 8 ? kNoValue : t.Constant({width});
      operands.push_back(t.writer.Add(op_type, {x, t.Constant({36, width}, 0.2F), bias}));
    }
  }
  return operands;
}

TEST(OpenClAttention, ReadsOperandsFromOneTensor) {
  for (const auto source : std::to_array<std::string_view>({"Split", "Slice", ops::kFusedMatMul})) {
    SCOPED_TRACE(source);
    Trial t(1);
    const ValueId y = t.writer.Add("Attention", OperandsOfOneSource(t, source),
                                   {{"q_num_heads", 2L}, {"kv_num_heads", 1L}});
    t.ExpectMatches({y}, "attention");
    ASSERT_TRUE(attention::PackAttentionOperands(t.graph).ok());
    EXPECT_EQ(t.graph.nodes.size(), source == ops::kFusedMatMul ? 2 : 1);
  }
}

TEST(OpenClAttention, LargestHeadsOnASmallDevice) {
  Trial t(1);
  t.small_device = true;
  const Shape shape = {1, 1, 11, 256};
  t.ExpectMatches({t.writer.Add("Attention", {t.Input(shape), t.Input(shape), t.Input(shape)})},
                  "attention");
}

}  // namespace
}  // namespace sennit::opencl
