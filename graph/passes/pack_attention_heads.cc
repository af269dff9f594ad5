#include <algorithm>

#include "graph/ops/attention.h"
#include "graph/ops/movement.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// One of the equal parts along axis 0 of a tensor, without that axis.
struct StackPart {
  ValueId stack;
  int64_t index;
};

std::optional<StackPart> MatchStackPart(const Rewriter& rewriter, ValueId value) {
  const Node* node = rewriter.Producer(value);
  if (node == nullptr) return std::nullopt;
  if (const auto* gather = node->as<ops::Gather>()) {
    const Tensor& index = rewriter.constant(node->inputs[1]);
    if (gather->axis != 0 || !index || index.rank() != 0) return std::nullopt;
    return StackPart{node->inputs[0], ToVector<int64_t>(index)[0]};
  }
  if (node->schema->kind != OperatorKind::kView) return std::nullopt;
  const Node* split = rewriter.Producer(node->inputs[0], "Split");
  if (split == nullptr || split->as<ops::Split>()->axis != 0) return std::nullopt;
  Dims part = *rewriter.info(value).dims;
  part.insert(part.begin(), 1);
  const auto is_part = [&](ValueId output) { return rewriter.info(output).dims == part; };
  if (!std::ranges::all_of(split->outputs, is_part)) return std::nullopt;
  return StackPart{split->inputs[0],
                   std::ranges::find(split->outputs, node->inputs[0]) - split->outputs.begin()};
}

// Where a [batch, heads, length, size] operand was before its Transpose: part `index` of a
// [batch, length, parts, heads, size] tensor, whose third axis is absent if there is one part.
struct HeadSource {
  ValueId value = kNoValue;
  int64_t heads = 0;
  int64_t size = 0;
  int64_t parts = 1;
  int64_t index = 0;
};

bool SwapsHeadsAndLength(const Graph& graph, const Node* node) {
  return PermutationOf(graph, node) == Ints{0, 2, 1, 3};
}

std::optional<HeadSource> FindHeadSource(const Rewriter& rewriter, ValueId operand) {
  if (!rewriter.info(operand).has_rank(4)) return std::nullopt;
  const Dims& dims = *rewriter.info(operand).dims;
  if (!dims[1].is_number() || !dims[3].is_number() || dims[1] * dims[3] == 0) return std::nullopt;
  const Node* transpose = rewriter.Producer(operand);
  if (SwapsHeadsAndLength(rewriter.graph(), transpose)) {
    return HeadSource{transpose->inputs[0], dims[1].number(), dims[3].number()};
  }
  const std::optional<StackPart> part = MatchStackPart(rewriter, operand);
  transpose = part ? rewriter.Producer(part->stack) : nullptr;
  if (PermutationOf(rewriter.graph(), transpose) != Ints{2, 0, 3, 1, 4}) return std::nullopt;
  const Dim parts = (*rewriter.info(transpose->inputs[0]).dims)[2];
  if (!parts.is_number() || part->index < 0 || part->index >= parts.number()) return std::nullopt;
  return HeadSource{transpose->inputs[0], dims[1].number(), dims[3].number(), parts.number(),
                    part->index};
}

ValueId WritePackedHeads(Rewriter& rewriter, const HeadSource& source) {
  const auto list = [&](const Ints& numbers) { return rewriter.Constant(Tensor::Vector(numbers)); };
  const int64_t width = source.heads * source.size;
  const ValueId all = rewriter.Add("Reshape", {source.value, list({0, 0, source.parts * width})});
  if (source.parts == 1) return all;
  const int64_t start = source.index * width;
  return rewriter.Add("Slice", {all, list({start}), list({start + width}), list({2})});
}

}  // namespace

void PackAttentionHeads(Rewriter& rewriter, const Node& node) {
  if (!SwapsHeadsAndLength(rewriter.graph(), &node)) return;
  const Node* attention = rewriter.FusableProducer(node.inputs[0]);
  if (attention == nullptr || attention->as<ops::Attention>() == nullptr ||
      attention->outputs.size() != 1) {
    return;
  }
  std::vector<HeadSource> sources;
  for (const ValueId operand : std::span(attention->inputs).first(ops::Attention::kMask)) {
    const std::optional<HeadSource> source = FindHeadSource(rewriter, operand);
    if (!source) return;
    sources.push_back(*source);
  }
  std::vector<ValueId> inputs = attention->inputs;
  for (size_t i = 0; i < sources.size(); ++i) inputs[i] = WritePackedHeads(rewriter, sources[i]);
  const int64_t heads = sources[ops::Attention::kQuery].heads;
  Attributes attributes = attention->attributes;
  attributes["q_num_heads"] = heads;
  attributes["kv_num_heads"] = sources[ops::Attention::kKey].heads;
  const ValueId packed = rewriter.Add(attention->op_type(), inputs, std::move(attributes));
  const Ints target = {0, 0, heads, sources[ops::Attention::kValue].size};
  rewriter.Replace(rewriter.Add("Reshape", {packed, rewriter.Constant(Tensor::Vector(target))}));
}

}  // namespace sennit::passes
