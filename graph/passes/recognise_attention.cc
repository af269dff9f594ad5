#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/ops/attention.h"
#include "graph/ops/axes.h"
#include "graph/ops/normalisation.h"
#include "graph/passes/formula.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// A causal mask and a padding mask.
constexpr size_t kMaxStackedMasks = 2;

// An Add or a Where on the scores, and which of its inputs they are.
struct MaskStep {
  bool selects() const { return node->op_type() == "Where"; }
  ValueId mask() const { return node->inputs[selects() ? 0 : 1 - scores_input]; }
  ValueId fill() const { return node->inputs[3 - scores_input]; }

  const Node* node;
  size_t scores_input;
};

struct Scores {
  const Node* product;
  double scale;
  // In the order in which they apply.
  std::vector<MaskStep> masks;
};

// Steps back over multiplications by numbers, which go into `scale`.
ValueId Unscaled(const Rewriter& rewriter, ValueId value, double& scale) {
  const Polynomial formula = Polynomial::Of(rewriter, value);
  const double slope = formula.coefficients[1];
  if (formula.coefficients != Polynomial::Coefficients{0, slope} || !(slope > 0)) return value;
  scale *= slope;
  return formula.variable;
}

// Whether adding `fill` to a score gives `fill`, as putting it in the score's place does. -1e4 and
// -1e9 do not: a row that they hide entirely would then depend on its scores.
bool SwampsScores(const Rewriter& rewriter, ValueId fill, ValueId scores) {
  const std::optional<double> number = ScalarBeside(rewriter, fill, scores);
  return number && *number <= -1e30;
}

// An extent that is not known yet passes: it could widen only scores whose own turned out to be 1.
bool LeavesScoresShape(const TensorInfo& mask, const TensorInfo& scores) {
  if (!mask.dims || !scores.dims || mask.dims->size() > scores.dims->size()) return false;
  return std::equal(mask.dims->rbegin(), mask.dims->rend(), scores.dims->rbegin(),
                    [](Dim a, Dim b) { return a == 1 || a == b || (!a.is_number() && b != 1); });
}

std::optional<Scores> MatchScores(const Rewriter& rewriter, ValueId value, size_t masks_left) {
  double scale = 1;
  if (const Node* product = rewriter.FusableProducer(Unscaled(rewriter, value, scale), "MatMul")) {
    return Scores{product, scale};
  }
  const Node* node = rewriter.FusableProducer(value);
  if (node == nullptr || masks_left == 0) return std::nullopt;
  if (node->op_type() != "Add" && node->op_type() != "Where") return std::nullopt;
  for (size_t input = node->inputs.size() - 2; input < node->inputs.size(); ++input) {
    const MaskStep step{node, input};
    const ValueId unmasked = node->inputs[input];
    if (!LeavesScoresShape(rewriter.info(step.mask()), rewriter.info(unmasked))) continue;
    if (step.selects() && !SwampsScores(rewriter, step.fill(), unmasked)) continue;
    std::optional<Scores> scores = MatchScores(rewriter, unmasked, masks_left - 1);
    // A Where after another mask would also undo that one.
    if (!scores || (step.selects() && !scores->masks.empty())) continue;
    scores->masks.push_back(step);
    return scores;
  }
  return std::nullopt;
}

// The Softmax p in Where(IsNaN(p), 0, p), which is how exporters zero a row with no visible key.
const Node* GuardedSoftmax(const Rewriter& rewriter, ValueId value) {
  const Node* guard = rewriter.FusableProducer(value, "Where");
  if (guard == nullptr) return nullptr;
  const ValueId weights = guard->inputs[2];
  const Node* test = rewriter.FusableProducer(guard->inputs[0], "IsNaN");
  const bool matches = test != nullptr && test->inputs[0] == weights &&
                       rewriter.UseCount(weights) == 2 &&
                       ScalarBeside(rewriter, guard->inputs[1], weights) == 0;
  return matches ? rewriter.Producer(weights, "Softmax") : nullptr;
}

// Of rank 3 or 4, with provably the same batch axes: Attention does not broadcast them.
bool AreAttentionOperands(const Rewriter& rewriter, std::initializer_list<ValueId> operands) {
  const TensorInfo& first = rewriter.info(*operands.begin());
  if (!first.has_rank(3) && !first.has_rank(4)) return false;
  return std::ranges::all_of(operands, [&](ValueId operand) {
    const TensorInfo& info = rewriter.info(operand);
    return info.has_rank(first.dims->size()) &&
           std::equal(first.dims->begin(), first.dims->end() - 2, info.dims->begin());
  });
}

template <typename List>
List LastTwoSwapped(List list) {
  std::swap(list[list.size() - 1], list[list.size() - 2]);
  return list;
}

// PyTorch's newer exporter transposes K at rank 3, between two Reshapes. Returns K.
ValueId KeysBehindReshapes(const Rewriter& rewriter, ValueId transposed) {
  const Node* after = rewriter.Producer(transposed, "Reshape");
  const Node* transpose = after == nullptr ? nullptr : rewriter.Producer(after->inputs[0]);
  if (PermutationOf(rewriter.graph(), transpose) != Ints{0, 2, 1}) return kNoValue;
  const Node* before = rewriter.Producer(transpose->inputs[0], "Reshape");
  if (before == nullptr) return kNoValue;
  const Dims wanted = LastTwoSwapped(*rewriter.info(transposed).dims);
  const Dims& merged = *rewriter.info(transpose->inputs[0]).dims;
  const bool matches = rewriter.info(before->inputs[0]).dims == wanted &&
                       std::equal(merged.begin() + 1, merged.end(), wanted.end() - 2);
  return matches ? before->inputs[0] : kNoValue;
}

ValueId WriteKeys(Rewriter& rewriter, ValueId transposed, double& scale) {
  if (const ValueId keys = KeysBehindReshapes(rewriter, transposed); keys != kNoValue) return keys;
  ValueId source = transposed;
  Ints perm(rewriter.info(transposed).dims->size());
  std::iota(perm.begin(), perm.end(), 0);
  const Node* producer = rewriter.Producer(transposed);
  if (const std::optional<Ints> stated = PermutationOf(rewriter.graph(), producer)) {
    source = producer->inputs[0];
    perm = *stated;
  }
  source = Unscaled(rewriter, source, scale);
  perm = LastTwoSwapped(perm);
  return std::ranges::is_sorted(perm) ? source
                                      : rewriter.Add("Transpose", {source}, {{"perm", perm}});
}

ValueId WriteAdditiveMask(Rewriter& rewriter, const MaskStep& step) {
  if (!step.selects()) return step.mask();
  std::vector<ValueId> inputs = step.node->inputs;
  inputs[step.scores_input] =
      rewriter.Constant(FiniteTensor(rewriter.info(step.fill()).type, {}, {0}));
  return rewriter.Add("Where", std::move(inputs));
}

ValueId WriteMask(Rewriter& rewriter, const std::vector<MaskStep>& steps, ValueId keys) {
  if (steps.empty()) return kNoValue;
  ValueId mask = WriteAdditiveMask(rewriter, steps[0]);
  for (const MaskStep& step : std::span(steps).subspan(1)) {
    mask = rewriter.Add("Add", {mask, WriteAdditiveMask(rewriter, step)});
  }
  if (!rewriter.status().ok()) return kNoValue;
  const Dims& key_dims = *rewriter.info(keys).dims;
  const Dims& dims = *rewriter.info(mask).dims;
  // Attention pads a short last axis where Add broadcasts it.
  if (dims.empty() || dims.back() != key_dims[key_dims.size() - 2]) {
    const Attributes key_axis = {{"start", int64_t{-2}}, {"end", int64_t{-1}}};
    mask = rewriter.Add("Expand", {mask, rewriter.Add("Shape", {keys}, key_axis)});
  }
  if (key_dims.size() != 3 || dims.size() != 3) return mask;
  return rewriter.Add("Unsqueeze", {mask, rewriter.Constant(Tensor::Vector<int64_t>({1}))});
}

}  // namespace

void RecogniseAttention(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != "MatMul") return;
  const Node* guarded = GuardedSoftmax(rewriter, node.inputs[0]);
  const Node* softmax =
      guarded != nullptr ? guarded : rewriter.FusableProducer(node.inputs[0], "Softmax");
  if (softmax == nullptr) return;
  const std::optional<Scores> scores = MatchScores(rewriter, softmax->inputs[0], kMaxStackedMasks);
  if (!scores) return;
  double scale = scores->scale;
  const ValueId queries = Unscaled(rewriter, scores->product->inputs[0], scale);
  const ValueId transposed_keys = Unscaled(rewriter, scores->product->inputs[1], scale);
  const ValueId values = node.inputs[1];
  if (!AreAttentionOperands(rewriter, {queries, transposed_keys, values})) return;
  const size_t rank = rewriter.info(queries).dims->size();
  if (ops::AxisIndex(softmax->as<ops::Softmax>()->axis, rank) != rank - 1) return;

  const ValueId keys = WriteKeys(rewriter, transposed_keys, scale);
  const ValueId mask = WriteMask(rewriter, scores->masks, keys);
  Attributes attributes = {{"scale", static_cast<float>(scale)}};
  if (rank == 3) attributes["q_num_heads"] = attributes["kv_num_heads"] = int64_t{1};
  const bool may_give_nan = guarded == nullptr && mask != kNoValue;
  rewriter.Replace(rewriter.Add(may_give_nan ? ops::kFusedAttention : "Attention",
                                {queries, keys, values, mask}, std::move(attributes)));
}

}  // namespace sennit::passes
