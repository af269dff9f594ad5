#include "graph/onnx/upgrade.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "graph/onnx/fused_operators.h"
#include "graph/onnx/old_node.h"
#include "graph/onnx/quantised.h"
#include "graph/onnx/sequences.h"

namespace sennit::onnx {
namespace {

void AbsorbIdentity(OldNode& node) { node.outputs = {node.inputs[0]}; }

void AbsorbDropout(OldNode& node) {
  const auto is_zero = [&](size_t index) {
    if (node.input(index) == kNoValue) return false;
    const Tensor& value = node.info(index).constant;
    return kFixedSizeTypes.contains(value.type()) && ToVector<float>(value) == Floats{0};
  };
  if (node.input(2) != kNoValue && !is_zero(2) && !is_zero(1)) {
    node.status = Unsupported(
        "training_mode must be constant false: random results would break retries and caching");
  }
  node.outputs = {node.inputs[0]};
  if (node.output_count == 1) return;
  const DataType mask_type = node.opset < 10 ? node.info(0).type : DataType::kBool;
  node.outputs.push_back(
      node.writer.Add("ConstantOfShape", {node.writer.Add("Shape", {node.inputs[0]})},
                      {{"value", node.Converted(Tensor::Vector<float>({1}), mask_type)}}));
}

// Pads input 1 with trailing axes, so that its first axis lines up with `axis` of input 0.
void AlignOperandAt(OldNode& node, int64_t axis) {
  if (node.input(1) == kNoValue) return;
  if (!node.info(0).dims || !node.info(1).dims) {
    node.status.Update(Unsupported("broadcasting before opset 7 needs inputs of known rank"));
    return;
  }
  const int64_t rank = std::ssize(*node.info(0).dims);
  const int64_t operand_rank = std::ssize(*node.info(1).dims);
  if (axis < 0 || axis >= rank - operand_rank) return;
  Ints axes(rank - operand_rank - axis);
  std::iota(axes.begin(), axes.end(), operand_rank);
  node.inputs[1] = node.writer.Add("Unsqueeze", {node.inputs[1], node.List(axes)});
}

void UpgradeBroadcast(OldNode& node) {
  const bool broadcast = node.Take<int64_t>("broadcast").value_or(0) != 0;
  const std::optional<int64_t> axis = node.Take<int64_t>("axis");
  if (broadcast && axis) AlignOperandAt(node, *axis);
}

void UpgradePRelu(OldNode& node) {
  if (node.input(1) != kNoValue && node.info(1).has_rank(1)) AlignOperandAt(node, 1);
}

void UpgradeBatchNormalization(OldNode& node) {
  node.attributes.erase("is_test");
  // Statistics that are not per channel show in their shapes, which the operator checks.
  node.attributes.erase("spatial");
  if (node.output_count > 1) {
    node.status = Unsupported("training before opset 14 is not supported; export for inference");
  }
}

void UpgradeClip(OldNode& node) {
  node.MoveFloatToInput("min", 1);
  node.MoveFloatToInput("max", 2);
}

void UpgradeConcat(OldNode& node) { node.attributes.emplace("axis", int64_t{1}); }

void UpgradeDft(OldNode& node) {
  node.SetInput(2, Tensor::Scalar(node.Take<int64_t>("axis").value_or(1)));
}

void UpgradeGridSample(OldNode& node) {
  const std::string mode = node.Take<std::string>("mode").value_or("bilinear");
  node.attributes["mode"] = mode.starts_with("bi") ? mode.substr(2) : mode;
}

// The scale and bias had one element per group, and now have one per channel.
void UpgradeGroupNormalization(OldNode& node) {
  GraphWriter& writer = node.writer;
  const int64_t groups = AttributeReader(node.attributes).Get<int64_t>("num_groups");
  if (groups < 1 || node.input(1) == kNoValue || node.input(2) == kNoValue) return;
  const ValueId channels =
      writer.Add("Shape", {node.inputs[0]}, {{"start", int64_t{1}}, {"end", int64_t{2}}});
  const ValueId group_size = writer.Add("Div", {channels, node.List({groups})});
  const ValueId grid =
      writer.Add("Concat", {node.List({groups}), group_size}, {{"axis", int64_t{0}}});
  for (const size_t index : {1, 2}) {
    const ValueId column = writer.Add("Reshape", {node.inputs[index], node.List({groups, 1})});
    node.inputs[index] =
        writer.Add("Reshape", {writer.Add("Expand", {column, grid}), node.List({-1})});
  }
}

void UpgradePad(OldNode& node) {
  node.MoveListToInput("pads", 1);
  node.MoveFloatToInput("value", 2);
}

void UpgradeAxes(OldNode& node) { node.MoveListToInput("axes", 1); }

void UpgradeRecurrent(OldNode& node) { node.attributes.erase("output_sequence"); }

void UpgradeReshape(OldNode& node) {
  node.SetInput(1, Tensor::Vector(node.Take<Ints>("shape").value_or(Ints{})));
}

void UpgradeUpsample(OldNode& node) {
  if (const std::optional<Floats> scales = node.Take<Floats>("scales")) {
    node.SetInput(1, Tensor::Vector(*scales));
  }
  const std::string mode = node.Take<std::string>("mode").value_or("nearest");
  node.op_type = "Resize";
  node.inputs.insert(node.inputs.begin() + 1, kNoValue);
  node.attributes["mode"] = mode == "bilinear" ? "linear" : mode;
  node.attributes["coordinate_transformation_mode"] = "asymmetric";
  node.attributes["nearest_mode"] = "floor";
}

// Upsample that can also shrink. The nearest element is then the next, not the previous.
void UpgradeResize10(OldNode& node) {
  UpgradeUpsample(node);
  node.attributes["nearest_mode"] = "ceil_if_shrinking";
}

// A fractional output extent entered the specification in opset 19.
void UpgradeResize11(OldNode& node) {
  const std::string name = "coordinate_transformation_mode";
  if (AttributeReader(node.attributes).Get<std::string>(name) == "align_corners") {
    node.attributes[name] = "align_whole_corners";
  }
}

void UpgradeRoiAlign(OldNode& node) {
  node.attributes.emplace("coordinate_transformation_mode", "output_half_pixel");
}

void RefuseBatchedScan(OldNode& node) {
  node.status = Unsupported("the batched Scan of opset 8 is not supported; use opset 9 or later");
}

void UpgradeScatter(OldNode& node) { node.op_type = "ScatterElements"; }

void UpgradeSlice(OldNode& node) {
  node.MoveListToInput("starts", 1);
  node.MoveListToInput("ends", 2);
  node.MoveListToInput("axes", 3);
}

// The axis from `first` on that holds all the elements of those axes, if there is provably one.
std::optional<int64_t> OnlyLongAxis(const TensorInfo& info, int64_t first) {
  if (first == -1) return first;
  if (!info.dims) return std::nullopt;
  const int64_t rank = std::ssize(*info.dims);
  // The operator refuses an axis that is out of range.
  if (first < -rank || first >= rank) return first;
  std::optional<int64_t> found;
  for (int64_t axis = first < 0 ? first + rank : first; axis < rank; ++axis) {
    if ((*info.dims)[axis] == 1) continue;
    if (found) return std::nullopt;
    found = axis;
  }
  return found.value_or(first);
}

// These operators used to treat all the axes from `axis` on as one.
void UpgradeSoftmax(OldNode& node) {
  const int64_t first = node.Take<int64_t>("axis").value_or(1);
  if (const std::optional<int64_t> axis = OnlyLongAxis(node.info(0), first)) {
    node.attributes["axis"] = *axis;
    return;
  }
  GraphWriter& writer = node.writer;
  const ValueId input = node.inputs[0];
  node.inputs[0] = writer.Add("Flatten", {input}, {{"axis", first}});
  const ValueId rows = writer.Add(node.op_type, node.inputs, node.attributes);
  node.outputs = {
      writer.Add("Reshape", {rows, writer.Add("Shape", {input})}, {{"allowzero", int64_t{1}}})};
}

void UpgradeSplit(OldNode& node) {
  node.MoveListToInput("split", 1);
  if (node.input(1) == kNoValue) {
    node.attributes["num_outputs"] = static_cast<int64_t>(node.output_count);
  }
}

void UpgradeTopK(OldNode& node) {
  if (const std::optional<int64_t> k = node.Take<int64_t>("k")) {
    node.SetInput(1, Tensor::Vector<int64_t>({*k}));
  }
}

// The first row that matches applies. Other operators have only gained types, optional inputs, and
// attributes whose default is the old behaviour.
constexpr auto kUpgrades = std::to_array<Upgrade>({
    {"Add", 7, UpgradeBroadcast},
    {"And", 7, UpgradeBroadcast},
    {"BatchNormalization", 14, UpgradeBatchNormalization},
    {"Clip", 11, UpgradeClip},
    {"Concat", 4, UpgradeConcat},
    {"DFT", 20, UpgradeDft},
    {"Div", 7, UpgradeBroadcast},
    {"Dropout", kEveryOpset, AbsorbDropout},
    {"Equal", 7, UpgradeBroadcast},
    {"GRU", 7, UpgradeRecurrent},
    {"Gemm", 7, UpgradeBroadcast},
    {"Greater", 7, UpgradeBroadcast},
    {"GridSample", 20, UpgradeGridSample},
    {"GroupNormalization", 21, UpgradeGroupNormalization},
    {"Hardmax", 13, UpgradeSoftmax},
    {"Identity", kEveryOpset, AbsorbIdentity},
    {"LSTM", 7, UpgradeRecurrent},
    {"Less", 7, UpgradeBroadcast},
    {"LogSoftmax", 13, UpgradeSoftmax},
    {"Mul", 7, UpgradeBroadcast},
    {"Or", 7, UpgradeBroadcast},
    {"PRelu", 7, UpgradePRelu},
    {"Pad", 11, UpgradePad},
    {"Pow", 7, UpgradeBroadcast},
    {"RNN", 7, UpgradeRecurrent},
    {"ReduceL1", 18, UpgradeAxes},
    {"ReduceL2", 18, UpgradeAxes},
    {"ReduceLogSum", 18, UpgradeAxes},
    {"ReduceLogSumExp", 18, UpgradeAxes},
    {"ReduceMax", 18, UpgradeAxes},
    {"ReduceMean", 18, UpgradeAxes},
    {"ReduceMin", 18, UpgradeAxes},
    {"ReduceProd", 18, UpgradeAxes},
    {"ReduceSum", 13, UpgradeAxes},
    {"ReduceSumSquare", 18, UpgradeAxes},
    {"Reshape", 5, UpgradeReshape},
    {"Resize", 11, UpgradeResize10},
    {"Resize", 19, UpgradeResize11},
    {"RoiAlign", 16, UpgradeRoiAlign},
    {"Scan", 9, RefuseBatchedScan},
    {"Scatter", kEveryOpset, UpgradeScatter},
    {"Slice", 10, UpgradeSlice},
    {"Softmax", 13, UpgradeSoftmax},
    {"Split", 18, UpgradeSplit},
    {"Squeeze", 13, UpgradeAxes},
    {"Sub", 7, UpgradeBroadcast},
    {"TopK", 10, UpgradeTopK},
    {"Unsqueeze", 13, UpgradeAxes},
    {"Upsample", kEveryOpset, UpgradeUpsample},
    {"Xor", 7, UpgradeBroadcast},
});

std::array<std::span<const Upgrade>, 4> UpgradeTables() {
  return {FusedOperatorUpgrades(), kUpgrades, QuantisedUpgrades(), SequenceUpgrades()};
}

const Upgrade* FindUpgrade(std::string_view op_type, int64_t opset) {
  for (const std::span<const Upgrade> table : UpgradeTables()) {
    for (const Upgrade& upgrade : table) {
      if (upgrade.op_type == op_type && opset < upgrade.before) return &upgrade;
    }
  }
  return nullptr;
}

}  // namespace

const std::set<std::string_view>& OperatorsReplacedOnImport() {
  static const auto kNames = [] {
    std::set<std::string_view> names = {"Constant"};
    for (const std::span<const Upgrade> table : UpgradeTables()) {
      for (const Upgrade& upgrade : table) {
        if (upgrade.before > kNewestOpset) names.insert(upgrade.op_type);
      }
    }
    return names;
  }();
  return kNames;
}

absl::StatusOr<std::vector<ValueId>> WriteUpgraded(GraphWriter& writer, SourceNode node) {
  OldNode old{std::move(node), writer};
  // A hint about memory reuse.
  if (old.opset < 6) old.attributes.erase("consumed_inputs");
  // Some converters leave the default blank.
  if (AttributeReader(old.attributes).Find<std::string>("auto_pad") == "") {
    old.attributes.erase("auto_pad");
  }
  if (const Upgrade* upgrade = FindUpgrade(old.op_type, old.opset)) {
    if (old.input(0) == kNoValue && old.op_type != "Scan") return Invalid("input 0 is missing");
    upgrade->apply(old);
    SENNIT_RETURN_IF_ERROR(old.status);
    if (!old.outputs.empty()) return std::move(old.outputs);
  }
  return writer.AddMany(old.op_type, std::move(old.inputs), std::move(old.attributes),
                        old.output_count);
}

}  // namespace sennit::onnx
