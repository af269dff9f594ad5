#include "graph/onnx/sequences.h"

#include <array>
#include <map>
#include <set>

#include "graph/onnx/node_proto.h"

namespace sennit::onnx {
namespace {

// The inputs of a SequenceAt once it has bypassed its sequence.
enum PieceInput : uint8_t { kWhole, kPosition, kPieceSizes };

// Marks such a node.
constexpr const char* kBypassed = "sennit.bypassed";

// By the name of a sequence: the SplitToSequence that makes it.
using SplitsByName = std::map<std::string, const NodeProto*>;

void ReadFromWhole(const NodeProto& split, NodeProto& piece) {
  piece.set_input(kWhole, split.input(0));
  if (split.input_size() > 1) piece.add_input(split.input(1));
  piece.mutable_attribute()->MergeFrom(split.attribute());
  AttributeProto& mark = *piece.add_attribute();
  mark.set_name(kBypassed);
  mark.set_type(AttributeProto::INT);
}

// Adds the sequences that `graph` makes, or passes on as a function's argument or result.
void FindSplits(const GraphProto& graph, SplitsByName& splits) {
  for (const NodeProto& node : graph.node()) {
    if (node.input_size() == 0 || node.input_size() > 2 || node.output_size() != 1 ||
        node.output(0).empty()) {
      continue;
    }
    const std::string name = OperatorName(node);
    if (name == "SplitToSequence") {
      splits.emplace(node.output(0), &node);
    } else if (name == "Identity" && splits.contains(node.input(0))) {
      splits.emplace(node.output(0), splits.at(node.input(0)));
    }
  }
}

// `needed` gains the splits that something other than a SequenceAt reads.
void BypassSplits(GraphProto& graph, SplitsByName splits, std::set<const NodeProto*>& needed) {
  // A subgraph's own names hide those around it.
  for (const ValueInfoProto& input : graph.input()) splits.erase(input.name());
  for (const TensorProto& tensor : graph.initializer()) splits.erase(tensor.name());
  FindSplits(graph, splits);
  const auto split_of = [&](const std::string& name) {
    const auto found = splits.find(name);
    return found != splits.end() ? found->second : nullptr;
  };
  const auto split_behind = [&](const NodeProto& node) {
    const std::string name = OperatorName(node);
    const bool may_give_one = name == "SplitToSequence" || name == "Identity";
    return may_give_one && node.output_size() == 1 ? split_of(node.output(0)) : nullptr;
  };
  for (NodeProto& node : *graph.mutable_node()) {
    if (split_behind(node) != nullptr) continue;
    if (node.input_size() == 2 && OperatorName(node) == "SequenceAt") {
      if (const NodeProto* split = split_of(node.input(0))) ReadFromWhole(*split, node);
    }
    for (const std::string& input : node.input()) needed.insert(split_of(input));
    for (AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) BypassSplits(*attribute.mutable_g(), splits, needed);
    }
  }
  for (const ValueInfoProto& output : graph.output()) needed.insert(split_of(output.name()));

  int kept = 0;
  for (int i = 0; i < graph.node_size(); ++i) {
    const NodeProto* split = split_behind(graph.node(i));
    if (split == nullptr || needed.contains(split)) graph.mutable_node()->SwapElements(kept++, i);
  }
  graph.mutable_node()->DeleteSubrange(kept, graph.node_size() - kept);
}

// Where the piece at `position`, a list of one, starts and ends.
std::array<ValueId, 2> PieceBounds(OldNode& node, int64_t axis, ValueId position) {
  GraphWriter& writer = node.writer;
  const ValueId zero = writer.Constant(Tensor::Scalar<int64_t>(0));
  const ValueId sizes = writer.Add("CastLike", {node.inputs[kPieceSizes], zero});
  if (node.info(kPieceSizes).has_rank(1)) {
    const ValueId end = writer.Add("Gather", {writer.Add("CumSum", {sizes, zero}), position});
    return {writer.Add("Sub", {end, writer.Add("Gather", {sizes, position})}), end};
  }
  const ValueId extent = writer.Add("Gather", {writer.Add("Shape", {node.inputs[kWhole]}),
                                               writer.Constant(Tensor::Scalar(axis))});
  const ValueId start =
      writer.Add("Gather", {writer.Add("Range", {zero, extent, sizes}), position});
  return {start, writer.Add("Add", {start, sizes})};
}

// `unbind` states a size of 1 and still expects `keepdims` to count, as in ONNX Runtime.
bool SplitsIntoOnes(const OldNode& node) {
  if (node.input(kPieceSizes) == kNoValue) return true;
  const TensorInfo& sizes = node.info(kPieceSizes);
  return sizes.has_rank(0) && sizes.values == Dims{Dim(1)};
}

void UpgradeSequenceAt(OldNode& node) {
  if (!node.Take<int64_t>(kBypassed) || node.input(kPosition) == kNoValue) {
    node.status = Invalid("expected the output of a SplitToSequence, and a position");
    return;
  }
  GraphWriter& writer = node.writer;
  const int64_t axis = node.Take<int64_t>("axis").value_or(0);
  const bool keeps_axis = node.Take<int64_t>("keepdims").value_or(1) != 0;
  const auto position = [&](const Ints& shape) {
    return writer.Add("Reshape", {node.inputs[kPosition], node.List(shape)});
  };
  if (SplitsIntoOnes(node)) {
    const ValueId index = position(keeps_axis ? Ints{1} : Ints{});
    node.outputs = {writer.Add("Gather", {node.inputs[kWhole], index}, {{"axis", axis}})};
  } else if (!node.info(kPieceSizes).dims) {
    node.status = Unsupported("the sizes of a SplitToSequence must be of known rank");
  } else {
    const auto [start, end] = PieceBounds(node, axis, position({1}));
    node.outputs = {writer.Add("Slice", {node.inputs[kWhole], start, end, node.List({axis})})};
  }
}

constexpr auto kSequenceUpgrades =
    std::to_array<Upgrade>({{"SequenceAt", kEveryOpset, UpgradeSequenceAt}});

}  // namespace

void BypassSequences(GraphProto& graph) {
  std::set<const NodeProto*> needed;
  BypassSplits(graph, {}, needed);
}

std::span<const Upgrade> SequenceUpgrades() { return kSequenceUpgrades; }

}  // namespace sennit::onnx
