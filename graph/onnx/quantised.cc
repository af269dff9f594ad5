// Products become the graph's integer products. The rest become Dequantize, the float operator and
// Quantize, so that the passes for files in that form serve these too.
#include "graph/onnx/quantised.h"

#include <array>

#include "graph/ops/quantised_arithmetic.h"

namespace sennit::onnx {
namespace {

// Makes the node an `op_type` whose inputs are the present ones at `positions`.
void Rearrange(OldNode& node, std::string_view op_type, const std::vector<size_t>& positions,
               size_t most_inputs) {
  if (node.inputs.size() > most_inputs) {
    node.status = Invalid("expected at most %d inputs, got %d", most_inputs, node.inputs.size());
  }
  std::vector<ValueId> inputs;
  for (const size_t position : positions) inputs.push_back(node.input(position));
  node.inputs = std::move(inputs);
  node.op_type = op_type;
}

void RequireInput(OldNode& node, size_t index) {
  if (node.input(index) == kNoValue) node.status.Update(Invalid("input %d is missing", index));
}

// The tensor at `first`, which its scale and zero point follow.
ValueId DequantisedInput(OldNode& node, size_t first, int64_t axis = 1) {
  return node.writer.Add("DequantizeLinear",
                         {node.input(first), node.input(first + 1), node.input(first + 2)},
                         {{"axis", axis}});
}

// Writes the float operator, with the node's attributes, and quantises its result with the scale at
// `scale` and the zero point after it. Without one, the result has the type of input `like`.
void WriteAsFloats(OldNode& node, std::string op_type, std::vector<ValueId> inputs, size_t scale,
                   size_t like = 0, int64_t opset = kNewestOpset) {
  RequireInput(node, like);
  if (!node.status.ok() || !node.writer.status().ok()) return;
  const auto real = WriteUpgraded(node.writer, {.op_type = std::move(op_type),
                                                .opset = opset,
                                                .inputs = std::move(inputs),
                                                .attributes = node.attributes});
  node.status = real.status();
  if (!real.ok()) return;
  Attributes attributes;
  if (node.input(scale + 1) == kNoValue) {
    attributes["output_dtype"] = static_cast<int64_t>(node.info(like).type);
  }
  node.outputs = {node.writer.Add(
      "QuantizeLinear", {real->front(), node.input(scale), node.input(scale + 1)}, attributes)};
}

// "com.microsoft.QLinearAdd" gives "Add".
std::string FloatOperator(const OldNode& node) {
  return node.op_type.substr(std::string_view("com.microsoft.QLinear").size());
}

void ImportLinearQuantisation(OldNode& node) { node.op_type.erase(0, node.op_type.rfind('.') + 1); }

void ImportQLinearConv(OldNode& node) {
  RequireInput(node, 6);
  Rearrange(node, ops::kQuantisedConv, {0, 3, 2, 5, 1, 4, 8, 6, 7}, 9);
}

void ImportQLinearMatMul(OldNode& node) {
  RequireInput(node, 6);
  Rearrange(node, ops::kQuantisedMatMul, {0, 3, 2, 5, 1, 4, 8, 6, 7}, 8);
}

void ImportMatMulIntegerToFloat(OldNode& node) {
  Rearrange(node, ops::kQuantisedMatMul, {0, 1, 4, 5, 2, 3, 6}, 7);
}

void ImportDynamicQuantizeMatMul(OldNode& node) {
  const std::vector<ValueId> a =
      node.writer.AddMany("DynamicQuantizeLinear", {node.input(0)}, {}, 3);
  node.inputs = {a[0], node.input(1), a[2], node.input(3), a[1], node.input(2), node.input(4)};
  node.op_type = ops::kQuantisedMatMul;
}

void ImportQLinearUnary(OldNode& node) {
  if (node.Take<int64_t>("channels_last").value_or(0) != 0) {
    node.status = Unsupported("'channels_last' is not supported; save the model without it");
  }
  WriteAsFloats(node, FloatOperator(node), {DequantisedInput(node, 0)}, 3);
}

void ImportQLinearSoftmax(OldNode& node) {
  const int64_t opset = node.Take<int64_t>("opset").value_or(node.opset);
  node.attributes.emplace("axis", int64_t{-1});
  WriteAsFloats(node, "Softmax", {DequantisedInput(node, 0)}, 3, 0, opset);
}

void ImportQLinearBinary(OldNode& node) {
  WriteAsFloats(node, FloatOperator(node), {DequantisedInput(node, 0), DequantisedInput(node, 3)},
                6);
}

void ImportQLinearWhere(OldNode& node) {
  WriteAsFloats(node, "Where",
                {node.input(0), DequantisedInput(node, 1), DequantisedInput(node, 4)}, 7, 1);
}

void ImportQLinearConcat(OldNode& node) {
  std::vector<ValueId> parts;
  for (size_t first = 2; first < node.inputs.size(); first += 3) {
    parts.push_back(DequantisedInput(node, first));
  }
  WriteAsFloats(node, "Concat", std::move(parts), 0, 2);
}

void ImportQGemm(OldNode& node) {
  AttributeReader attributes(node.attributes);
  std::vector inputs = {DequantisedInput(node, 0),
                        DequantisedInput(node, 3, attributes.Flag("transB") ? 0 : 1)};
  if (node.input(6) != kNoValue) {
    // C is added to the integer sums, and so shares their scale, alpha included.
    const ValueId scale = node.writer.Add("Mul", {node.input(1), node.input(4)});
    inputs.push_back(
        node.writer.Add("DequantizeLinear", {node.input(6), scale}, {{"axis", int64_t{-1}}}));
    node.attributes["beta"] = attributes.Get<float>("alpha", 1);
  }
  if (node.input(7) != kNoValue) return WriteAsFloats(node, "Gemm", std::move(inputs), 7);
  node.inputs = std::move(inputs);
  node.op_type = "Gemm";
}

void ImportQAttention(OldNode& node) {
  Rearrange(node, "com.microsoft.Attention", {0, 3, 6, 1, 4, 7, 2, 5, 8}, 9);
  node.inputs = {DequantisedInput(node, 0), DequantisedInput(node, 3), node.input(6), node.input(7),
                 node.input(8)};
  if (!node.status.ok() || !node.writer.status().ok()) return;
  auto outputs = WriteUpgraded(node.writer, node);
  node.status = outputs.status();
  if (outputs.ok()) node.outputs = *std::move(outputs);
}

// The weights are [directions, inputs, gates], with a scale per direction or per direction and
// gate.
ValueId DequantisedLstmWeights(OldNode& node, size_t weights, size_t scale) {
  std::vector inputs = {node.input(weights), node.input(scale), node.input(scale + 1)};
  Attributes attributes = {{"axis", int64_t{0}}};
  if (inputs[1] != kNoValue && node.info(scale).has_rank(2)) {
    for (const size_t i : {1, 2}) {
      inputs[i] = node.writer.Add("Unsqueeze", {inputs[i], node.List({1})});
    }
    attributes = {{"axis", int64_t{1}}, {"block_size", kMaxElements}};
  }
  const ValueId real = node.writer.Add("DequantizeLinear", inputs, attributes);
  return node.writer.Add("Transpose", {real}, {{"perm", Ints{0, 2, 1}}});
}

// Only the weights are quantised: the input and the state stay floats.
void ImportDynamicQuantizeLstm(OldNode& node) {
  const ValueId weights = DequantisedLstmWeights(node, 1, 8);
  const ValueId recurrence = DequantisedLstmWeights(node, 2, 10);
  Rearrange(node, "LSTM", {0, 1, 2, 3, 4, 5, 6, 7}, 12);
  node.inputs[1] = weights;
  node.inputs[2] = recurrence;
}

constexpr auto kQuantisedUpgrades = std::to_array<Upgrade>({
    {"QLinearConv", kEveryOpset, ImportQLinearConv},
    {"QLinearMatMul", kEveryOpset, ImportQLinearMatMul},
    {"com.microsoft.DequantizeLinear", kEveryOpset, ImportLinearQuantisation},
    {"com.microsoft.DynamicQuantizeLSTM", kEveryOpset, ImportDynamicQuantizeLstm},
    {"com.microsoft.DynamicQuantizeMatMul", kEveryOpset, ImportDynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", kEveryOpset, ImportMatMulIntegerToFloat},
    {"com.microsoft.QAttention", kEveryOpset, ImportQAttention},
    {"com.microsoft.QGemm", kEveryOpset, ImportQGemm},
    {"com.microsoft.QLinearAdd", kEveryOpset, ImportQLinearBinary},
    {"com.microsoft.QLinearAveragePool", kEveryOpset, ImportQLinearUnary},
    {"com.microsoft.QLinearConcat", kEveryOpset, ImportQLinearConcat},
    {"com.microsoft.QLinearGlobalAveragePool", kEveryOpset, ImportQLinearUnary},
    {"com.microsoft.QLinearLeakyRelu", kEveryOpset, ImportQLinearUnary},
    {"com.microsoft.QLinearMul", kEveryOpset, ImportQLinearBinary},
    {"com.microsoft.QLinearSigmoid", kEveryOpset, ImportQLinearUnary},
    {"com.microsoft.QLinearSoftmax", kEveryOpset, ImportQLinearSoftmax},
    {"com.microsoft.QLinearWhere", kEveryOpset, ImportQLinearWhere},
    {"com.microsoft.QuantizeLinear", kEveryOpset, ImportLinearQuantisation},
});

}  // namespace

std::span<const Upgrade> QuantisedUpgrades() { return kQuantisedUpgrades; }

}  // namespace sennit::onnx
