#include "compute/lowering/widen.h"

#include <algorithm>
#include <map>

#include "compute/lowering/casts.h"
#include "compute/lowering/origins.h"

namespace sennit {
namespace {

// Puts each node between Casts, and lets it skip those that the nodes before it were given.
class Widener {
 public:
  explicit Widener(TypeSet types) : types_(types) {}

  void Apply(Rewriter& rewriter, const Node& node) {
    const auto is_half = [&](ValueId input) {
      return input != kNoValue && types_.contains(rewriter.info(input).type);
    };
    const auto is_computed_wide = [&](ValueId input) { return narrowed_.contains(input); };
    if (std::ranges::none_of(node.inputs, is_half) || !MayWiden(node)) return;
    if (!DoesArithmetic(node) && std::ranges::none_of(node.inputs, is_computed_wide)) return;

    Node wide = node;
    const size_t count = node.op_type() == "CastLike" ? 1 : node.inputs.size();
    for (ValueId& input : std::span(wide.inputs).first(count)) {
      if (is_half(input)) input = WideForm(rewriter, input);
    }
    std::vector<ValueId> outputs = rewriter.AddNode(std::move(wide), node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DataType type = rewriter.info(node.outputs[i]).type;
      if (rewriter.info(outputs[i]).type == type) continue;
      const ValueId result = outputs[i];
      outputs[i] = AddCast(rewriter, result, type);
      narrowed_[outputs[i]] = result;
    }
    rewriter.Replace(std::move(outputs));
  }

 private:
  // Subgraphs state their types, and the results of the others depend on the width.
  static bool MayWiden(const Node& node) {
    return node.schema->kind != OperatorKind::kDataDependent && node.op_type() != "BitCast" &&
           !node.op_type().ends_with("QuantizeLinear");
  }

  // An operator that takes booleans only moves elements, so a table that it reads can stay narrow.
  static bool DoesArithmetic(const Node& node) {
    return !node.schema->types.contains(DataType::kBool) || node.op_type() == "Equal" ||
           node.op_type() == "Resize" || node.op_type().starts_with("Reduce");
  }

  ValueId WideForm(Rewriter& rewriter, ValueId value) {
    if (const auto found = narrowed_.find(value); found != narrowed_.end()) return found->second;
    const auto twin = widened_.find(value);
    if (twin != widened_.end() && rewriter.UseCount(twin->second) > 0) return twin->second;
    return widened_[value] = AddConverted(rewriter, value, DataType::kFloat32);
  }

  TypeSet types_;
  // The FP32 value behind each Cast that this sweep added after a node.
  std::map<ValueId, ValueId> narrowed_;
  // The FP32 copy of each other 16-bit value.
  std::map<ValueId, ValueId> widened_;
};

}  // namespace

absl::Status WidenHalfArithmetic(Graph& graph, TypeSet types) {
  const auto is_half = [&](const Value& v) { return types.contains(v.info.type); };
  if (std::ranges::none_of(graph.values, is_half)) return absl::OkStatus();
  Widener widener(types);
  return RewriteKeepingOrigins(
      graph, [&](Rewriter& rewriter, const Node& node) { widener.Apply(rewriter, node); });
}

}  // namespace sennit
