#include "graph/onnx/fused_operators.h"

#include <array>
#include <numeric>

namespace sennit::onnx {
namespace {

// These three leave the fault in the node when they return false.
bool HasInputs(OldNode& node, std::initializer_list<size_t> needed, size_t most) {
  for (const size_t index : needed) {
    if (node.input(index) == kNoValue) node.status.Update(Invalid("input %d is missing", index));
  }
  for (size_t index = most; index < node.inputs.size(); ++index) {
    if (node.inputs[index] == kNoValue) continue;
    node.status.Update(Unsupported("input %d is not supported", index));
  }
  return node.status.ok();
}

bool HasRank(OldNode& node, size_t index, size_t rank) {
  const std::optional<Dims>& dims = node.info(index).dims;
  if (dims && dims->size() != rank) {
    node.status.Update(
        Unsupported("expected input %d of rank %d, got shape %s", index, rank, ToString(*dims)));
  }
  return node.status.ok();
}

bool TookAllAttributes(OldNode& node) {
  node.status.Update(AttributeReader(node.attributes).Finish());
  return node.status.ok();
}

ValueId PlusOptional(OldNode& node, ValueId value, ValueId addend) {
  if (value == kNoValue || addend == kNoValue) return std::max(value, addend);
  return node.writer.Add("Add", {value, addend});
}

// A scalar of the type of input 0.
ValueId NumberLikeInput(OldNode& node, float number) {
  return node.writer.Constant(node.Converted(Tensor::Scalar(number), node.info(0).type));
}

ValueId ExtentOf(OldNode& node, ValueId value, int64_t axis) {
  return node.writer.Add("Shape", {value}, {{"start", axis}, {"end", axis + 1}});
}

// 0, 1 and so on along axis 1 of `value`.
ValueId TokenPositions(OldNode& node, ValueId value) {
  GraphWriter& writer = node.writer;
  const ValueId length = writer.Add("Squeeze", {ExtentOf(node, value, 1)});
  return writer.Add("Range", {writer.Constant(Tensor::Scalar<int64_t>(0)), length,
                              writer.Constant(Tensor::Scalar<int64_t>(1))});
}

ValueId CastValue(OldNode& node, ValueId value, DataType type) {
  return node.writer.Add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

void ExpandBiasGelu(OldNode& node) {
  if (!HasInputs(node, {0}, 2)) return;
  if (node.op_type.ends_with("FastGelu")) node.attributes["approximate"] = "tanh";
  node.inputs = {PlusOptional(node, node.inputs[0], node.input(1))};
  node.op_type = "Gelu";
}

void ExpandQuickGelu(OldNode& node) {
  node.op_type = "Swish";
  node.attributes.emplace("alpha", 1.702F);
}

void TransposeMatMulOperand(OldNode& node, size_t index, const std::string& letter) {
  const bool matrix = node.Take<int64_t>("trans" + letter).value_or(0) != 0;
  const bool batch = node.Take<int64_t>("transBatch" + letter).value_or(0) != 0;
  if (!matrix && !batch) return;
  if (!node.info(index).dims) {
    node.status.Update(Unsupported("transposing input %d needs its rank to be known", index));
    return;
  }
  Ints perm(node.info(index).dims->size());
  if (perm.size() < 2) return;
  std::iota(perm.begin(), perm.end(), 0);
  // The first axis moves behind the batch axes.
  if (batch) std::rotate(perm.begin(), perm.begin() + 1, perm.end() - 1);
  if (matrix) std::swap(perm[perm.size() - 2], perm.back());
  node.inputs[index] = node.writer.Add("Transpose", {node.inputs[index]}, {{"perm", perm}});
}

void ExpandFusedMatMul(OldNode& node) {
  if (!HasInputs(node, {0, 1}, 2)) return;
  TransposeMatMulOperand(node, 0, "A");
  TransposeMatMulOperand(node, 1, "B");
  const float alpha = node.Take<float>("alpha").value_or(1);
  const ValueId product = node.writer.Add("MatMul", node.inputs, node.attributes);
  node.outputs = {alpha == 1 ? product
                             : node.writer.Add("Mul", {product, NumberLikeInput(node, alpha)})};
}

// Ends the node with the activation of that name, if there is one.
void FinishWithActivation(OldNode& node, const std::string& name, std::vector<ValueId> inputs,
                          Attributes attributes) {
  static constexpr auto kKnown = std::to_array<std::string_view>(
      {"Clip", "Elu", "HardSigmoid", "LeakyRelu", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign",
       "Tanh", "ThresholdedRelu"});
  if (name.empty()) {
    node.outputs = {inputs[0]};
  } else if (std::ranges::find(kKnown, name) == kKnown.end()) {
    node.status.Update(Unsupported("activation '%s' is not supported", name));
  } else {
    node.outputs = {node.writer.Add(name, std::move(inputs), std::move(attributes))};
  }
}

void ExpandFusedConv(OldNode& node) {
  const std::string name = node.Take<std::string>("activation").value_or("");
  const Floats numbers = node.Take<Floats>("activation_params").value_or(Floats{});
  if (!HasInputs(node, {0, 1}, 4)) return;
  if (numbers.size() > 2) {
    node.status = Invalid("expected 2 'activation_params' at most, got %d", numbers.size());
    return;
  }
  const ValueId sums =
      node.writer.Add("Conv", {node.inputs[0], node.inputs[1], node.input(2)}, node.attributes);
  std::vector inputs = {PlusOptional(node, sums, node.input(3))};
  Attributes attributes;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (name == "Clip") {
      inputs.push_back(NumberLikeInput(node, numbers[i]));
    } else {
      attributes[i == 0 ? "alpha" : "beta"] = numbers[i];
    }
  }
  FinishWithActivation(node, name, std::move(inputs), std::move(attributes));
}

void ExpandFusedGemm(OldNode& node) {
  const std::string name = node.Take<std::string>("activation").value_or("");
  Attributes attributes;
  for (const char* parameter : {"alpha", "beta", "gamma"}) {
    if (const auto number = node.Take<float>(std::string("activation_") + parameter)) {
      attributes[parameter] = *number;
    }
  }
  FinishWithActivation(node, name, {node.writer.Add("Gemm", node.inputs, node.attributes)},
                       std::move(attributes));
}

// The default of the operators that are made for BERT.
float TakeBertEpsilon(OldNode& node) { return node.Take<float>("epsilon").value_or(1e-12F); }

// 1 / sqrt(mean(x ^ 2) + epsilon) along the last axis, as FP32.
ValueId InverseRootMeanSquare(OldNode& node, ValueId x, float epsilon) {
  GraphWriter& writer = node.writer;
  x = CastValue(node, x, DataType::kFloat32);
  const ValueId mean = writer.Add("ReduceMean", {writer.Add("Mul", {x, x}), node.List({-1})});
  const ValueId sum = writer.Add("Add", {mean, writer.Constant(Tensor::Scalar(epsilon))});
  return writer.Add("Reciprocal", {writer.Add("Sqrt", {sum})});
}

void ExpandSimplifiedNorm(OldNode& node) {
  node.op_type = "RMSNormalization";
  if (node.output_count > 1) node.status = Unsupported("the output for training is not supported");
}

// Files name the last output, the sum, without the statistics before it. Those get nodes of their
// own, which are then dropped.
void ExpandSkipNorm(OldNode& node) {
  GraphWriter& writer = node.writer;
  const bool centred = !node.op_type.ends_with("SimplifiedLayerNormalization");
  const size_t bias_input = centred ? 4 : 3;
  const float epsilon = TakeBertEpsilon(node);
  if (!HasInputs(node, {0, 1, 2}, bias_input + 1) || !TookAllAttributes(node)) return;
  const ValueId biased = PlusOptional(node, node.inputs[0], node.input(bias_input));
  const ValueId sum = writer.Add("Add", {biased, node.inputs[1]});
  const std::vector inputs = {sum, node.inputs[2], centred ? node.input(3) : kNoValue};
  const Attributes attributes = {{"epsilon", epsilon}};
  node.outputs = {
      writer.Add(centred ? "LayerNormalization" : "RMSNormalization", inputs, attributes)};
  if (node.output_count == 1) return;
  if (centred) {
    const std::vector<ValueId> all = writer.AddMany("LayerNormalization", inputs, attributes, 3);
    node.outputs.insert(node.outputs.end(), {all[1], all[2], sum});
  } else {
    const ValueId inverse = InverseRootMeanSquare(node, sum, epsilon);
    const ValueId zeros = writer.Add("ConstantOfShape", {writer.Add("Shape", {inverse})});
    node.outputs.insert(node.outputs.end(), {zeros, inverse, sum});
  }
}

void ExpandEmbedNorm(OldNode& node) {
  enum : uint8_t { kIds, kSegments, kWords, kPlaces, kKinds, kScale, kBias, kMask, kPositions };
  GraphWriter& writer = node.writer;
  const float epsilon = TakeBertEpsilon(node);
  node.attributes.erase("mask_index_type");
  if (!HasInputs(node, {kWords, kPlaces, kScale}, kPositions + 1) || !HasRank(node, kIds, 2) ||
      !TookAllAttributes(node)) {
    return;
  }
  const ValueId ids = node.inputs[kIds];
  const ValueId positions =
      node.input(kPositions) != kNoValue ? node.inputs[kPositions] : TokenPositions(node, ids);
  ValueId sum = writer.Add("Gather", {node.inputs[kWords], ids});
  sum = writer.Add("Add", {sum, writer.Add("Gather", {node.inputs[kPlaces], positions})});
  if (node.input(kSegments) != kNoValue || node.input(kKinds) != kNoValue) {
    sum =
        writer.Add("Add", {sum, writer.Add("Gather", {node.input(kKinds), node.input(kSegments)})});
  }
  const ValueId output = writer.Add(
      "LayerNormalization", {sum, node.inputs[kScale], node.input(kBias)}, {{"epsilon", epsilon}});
  const ValueId token_counts = node.input(kMask) == kNoValue
                                   ? writer.Add("ConstantOfShape", {ExtentOf(node, ids, 0)},
                                                {{"value", Tensor::Vector<int32_t>({0})}})
                                   : writer.Add("ReduceSum", {node.inputs[kMask], node.List({1})},
                                                {{"keepdims", int64_t{0}}});
  node.outputs = {output, token_counts, sum};
}

// [batch, keys], from a list of each row's end that may go on with each row's start.
ValueId KeysWithinBounds(OldNode& node, ValueId list, ValueId keys) {
  GraphWriter& writer = node.writer;
  const ValueId target = writer.Add(
      "Concat", {node.List({-1}), ExtentOf(node, keys, 0), node.List({1})}, {{"axis", int64_t{0}}});
  const ValueId bounds = writer.Add("Reshape", {CastValue(node, list, DataType::kInt64), target});
  // One row of bounds or two become two; more are refused. Absent starts are then zeroed.
  const ValueId pair = writer.Add("Expand", {bounds, node.List({2, 1, 1})});
  const std::vector<ValueId> rows =
      writer.AddMany("Split", {pair}, {{"num_outputs", int64_t{2}}}, 2);
  const ValueId has_starts = writer.Add("Sub", {ExtentOf(node, bounds, 0), node.List({1})});
  const ValueId starts = writer.Add("Mul", {rows[1], has_starts});
  const ValueId positions = TokenPositions(node, keys);
  const ValueId within = writer.Add("And", {writer.Add("Less", {positions, rows[0]}),
                                            writer.Add("GreaterOrEqual", {positions, starts})});
  return writer.Add("Squeeze", {within, node.List({0})});
}

// What to add to the scores for a mask of bounds, of [batch, keys] or of [batch, queries, keys].
ValueId PaddingBias(OldNode& node, size_t input, ValueId keys) {
  GraphWriter& writer = node.writer;
  const float hidden = node.Take<float>("mask_filter_value").value_or(-10000);
  if (node.input(input) == kNoValue) return kNoValue;
  const std::optional<Dims>& dims = node.info(input).dims;
  if (!dims || dims->empty() || dims->size() > 3) {
    node.status.Update(Unsupported("expected a mask of rank 1 to 3, got %s",
                                   dims ? ToString(*dims) : "unknown rank"));
    return kNoValue;
  }
  const ValueId mask = node.inputs[input];
  const ValueId visible =
      dims->size() == 1
          ? KeysWithinBounds(node, mask, keys)
          : writer.Add("Greater", {mask, writer.Constant(Tensor::Scalar<int32_t>(0))});
  const ValueId bias =
      writer.Add("Where", {visible, NumberLikeInput(node, 0), NumberLikeInput(node, hidden)});
  return writer.Add("Unsqueeze", {bias, node.List(dims->size() == 3 ? Ints{1} : Ints{1, 2})});
}

// Both attention operators keep their bias on the scores in input 5.
void FinishAttention(OldNode& node, std::vector<ValueId> operands, size_t mask_input) {
  const int64_t heads = node.Take<int64_t>("num_heads").value_or(0);
  Attributes attributes = {{"q_num_heads", heads},
                           {"kv_num_heads", heads},
                           {"is_causal", node.Take<int64_t>("unidirectional").value_or(0)}};
  if (const float scale = node.Take<float>("scale").value_or(0); scale != 0) {
    attributes["scale"] = scale;
  }
  operands.push_back(PlusOptional(node, PaddingBias(node, mask_input, operands[1]), node.input(5)));
  if (node.output_count > 1) node.status.Update(Unsupported("a key cache is not supported"));
  if (!TookAllAttributes(node)) return;
  node.outputs = {node.writer.Add("Attention", std::move(operands), std::move(attributes))};
}

// The parts of the last axis for Q, K and V: equal ones if `widths` is `kNoValue`.
std::vector<ValueId> SplitInThree(OldNode& node, ValueId value, ValueId widths) {
  if (value == kNoValue) return std::vector(3, kNoValue);
  Attributes attributes = {{"axis", int64_t{-1}}};
  if (widths == kNoValue) attributes["num_outputs"] = int64_t{3};
  return node.writer.AddMany("Split", {value, widths}, std::move(attributes), 3);
}

void ExpandProjectingAttention(OldNode& node) {
  enum : uint8_t { kInput, kWeights, kBias, kMask, kPast, kScoreBias };
  if (node.Take<int64_t>("do_rotary").value_or(0) != 0) {
    node.status.Update(Unsupported("'do_rotary' is not supported"));
  }
  if (node.input(kPast) != kNoValue)
    node.status.Update(Unsupported("a key cache is not supported"));
  node.attributes.erase("rotary_embedding_dim");
  node.attributes.erase("past_present_share_buffer");
  const Ints sizes = node.Take<Ints>("qkv_hidden_sizes").value_or(Ints{});
  if (!HasInputs(node, {kWeights}, kScoreBias + 1) || !HasRank(node, kInput, 3) ||
      !HasRank(node, kWeights, 2)) {
    return;
  }
  const ValueId widths = sizes.empty() ? kNoValue : node.List(sizes);
  std::vector<ValueId> operands = SplitInThree(node, node.inputs[kWeights], widths);
  const std::vector<ValueId> biases = SplitInThree(node, node.input(kBias), widths);
  for (size_t i = 0; i < operands.size(); ++i) {
    const ValueId product = node.writer.Add("MatMul", {node.inputs[kInput], operands[i]});
    operands[i] = PlusOptional(node, product, biases[i]);
  }
  FinishAttention(node, std::move(operands), kMask);
}

void ExpandMultiHeadAttention(OldNode& node) {
  enum : uint8_t { kQuery, kKey, kValue, kBias, kMask, kScoreBias };
  if (node.input(kKey) == kNoValue || node.input(kValue) == kNoValue) {
    node.status = Unsupported("keys and values that are packed together are not supported");
  }
  if (!HasInputs(node, {}, kScoreBias + 1) || !HasRank(node, kQuery, 3) ||
      !HasRank(node, kKey, 3) || !HasRank(node, kValue, 3)) {
    return;
  }
  const std::optional<Dims>& query = node.info(kQuery).dims;
  const std::optional<Dims>& key = node.info(kKey).dims;
  if (AttributeReader(node.attributes).Flag("unidirectional") &&
      !(query && key && (*query)[1] == (*key)[1])) {
    node.status = Unsupported("'unidirectional' needs provably as many queries as keys");
    return;
  }
  std::vector operands(node.inputs.begin(), node.inputs.begin() + kBias);
  std::vector<ValueId> widths;
  for (const ValueId operand : operands) widths.push_back(ExtentOf(node, operand, 2));
  const std::vector<ValueId> biases = SplitInThree(
      node, node.input(kBias), node.writer.Add("Concat", widths, {{"axis", int64_t{0}}}));
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = PlusOptional(node, operands[i], biases[i]);
  }
  FinishAttention(node, std::move(operands), kMask);
}

constexpr auto kFusedOperators = std::to_array<Upgrade>({
    {"SimplifiedLayerNormalization", kEveryOpset, ExpandSimplifiedNorm},
    {"com.microsoft.Attention", kEveryOpset, ExpandProjectingAttention},
    {"com.microsoft.BiasGelu", kEveryOpset, ExpandBiasGelu},
    {"com.microsoft.EmbedLayerNormalization", kEveryOpset, ExpandEmbedNorm},
    {"com.microsoft.FastGelu", kEveryOpset, ExpandBiasGelu},
    {"com.microsoft.FusedConv", kEveryOpset, ExpandFusedConv},
    {"com.microsoft.FusedGemm", kEveryOpset, ExpandFusedGemm},
    {"com.microsoft.FusedMatMul", kEveryOpset, ExpandFusedMatMul},
    {"com.microsoft.Gelu", kEveryOpset, ExpandBiasGelu},
    {"com.microsoft.MultiHeadAttention", kEveryOpset, ExpandMultiHeadAttention},
    {"com.microsoft.QuickGelu", kEveryOpset, ExpandQuickGelu},
    {"com.microsoft.SkipLayerNormalization", kEveryOpset, ExpandSkipNorm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", kEveryOpset, ExpandSkipNorm},
});

}  // namespace

std::span<const Upgrade> FusedOperatorUpgrades() { return kFusedOperators; }

}  // namespace sennit::onnx
