#include "compute/opencl/half_storage.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>

#include "compute/lowering/casts.h"
#include "compute/lowering/origins.h"
#include "graph/ops/attention.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/resize.h"

namespace sennit::opencl {
namespace {

bool IsProductNode(const Node& node) {
  return node.as<ops::Conv>() != nullptr || node.as<ops::ConvTranspose>() != nullptr ||
         node.as<ops::MatMul>() != nullptr || node.as<ops::Gemm>() != nullptr ||
         node.as<ops::Attention>() != nullptr;
}

// Whether each result is one of the elements, so that FP32 would gain nothing.
bool OnlyPicksElements(const Node& node) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Concat", "DepthToSpace", "Expand", "Gather", "GlobalMaxPool", "MaxPool", "Pad", "ReduceMax",
       "ReduceMin", "Slice", "SpaceToDepth", "Split", "Tile", "Transpose", "Where"});
  return node.schema->kind == OperatorKind::kView || std::ranges::count(kNames, node.op_type()) > 0;
}

// Whether its results are about as large as its operands. A square is not.
bool StaysInHalfRange(const Graph& graph, const Node& node) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Add", "AveragePool", "BatchNormalization", "Elu", "GlobalAveragePool", "GroupNormalization",
       "InstanceNormalization", "LayerNormalization", "Max", "Min", "Mish", "PRelu",
       "RMSNormalization", "ReduceMean", "Resize", "Softmax", "Sub", "Sum"});
  if (node.op_type() == "Mul") return node.inputs[0] != node.inputs[1];
  if (node.op_type() == "Div") return static_cast<bool>(graph.info(node.inputs[1]).constant);
  return ops::AsActivation(graph, node) || std::ranges::count(kNames, node.op_type()) > 0;
}

// False for a mask's -1e9 and for an epsilon.
bool FitsHalf(const Tensor& constant) {
  constexpr float kLargest = 65504;
  constexpr float kSmallestNormal = 0x1p-14F;
  float largest = 0;
  for (const float element : constant.elements<float>()) {
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest == 0 || (largest >= kSmallestNormal && largest <= kLargest);
}

bool IsAttentionMask(const Node& node, size_t input) {
  return node.as<ops::Attention>() != nullptr && input == ops::Attention::kMask;
}

// FusedAttention's, with a mask of any float type.
const OperatorSchema& WithAnyFloatMask(const OperatorSchema& fused_attention) {
  static const OperatorSchema kSchema = [&] {
    OperatorSchema schema = fused_attention;
    schema.inputs[ops::Attention::kMask].types = kFloatTypes;
    return schema;
  }();
  return kSchema;
}

// Puts each chosen node between Casts, and lets it skip those that the nodes before it were given.
class Narrower {
 public:
  explicit Narrower(const Graph& graph) : fates_(graph.values.size()) {
    for (const Node& node : std::views::reverse(graph.nodes)) {
      if (node.schema->kind == OperatorKind::kShapeQuery) continue;
      const Fate fate = FateOf(node);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == kNoValue) continue;
        Fate& input = fates_[node.inputs[i]];
        input.reaches_product |= fate.reaches_product || IsProductNode(node);
        input.decides_shape |= fate.decides_shape || node.schema->input(i).decides_shape;
      }
    }
  }

  void Apply(Rewriter& rewriter, const Node& node) {
    const std::vector<size_t> operands = FloatOperands(rewriter, node);
    if (operands.empty() || !ShouldNarrow(rewriter, node, operands)) return;

    Node narrow = node;
    if (node.op_type() == ops::kFusedAttention) narrow.schema = &WithAnyFloatMask(*node.schema);
    for (const size_t i : operands) narrow.inputs[i] = NarrowForm(rewriter, node.inputs[i]);
    std::vector<ValueId> outputs = rewriter.AddNode(std::move(narrow), node.outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId result = outputs[i];
      if (rewriter.info(result).type == rewriter.info(node.outputs[i]).type) continue;
      outputs[i] = AddCast(rewriter, result, DataType::kFloat32);
      computed_[outputs[i]] = result;
    }
    rewriter.Replace(std::move(outputs));
  }

 private:
  // What later nodes make of a value.
  struct Fate {
    bool reaches_product = false;
    bool decides_shape = false;
  };

  // The positions of the FP32 inputs that change with the node.
  static std::vector<size_t> FloatOperands(const Rewriter& rewriter, const Node& node) {
    std::vector<size_t> operands;
    const size_t count = node.as<ops::Resize>() != nullptr ? 1 : node.inputs.size();
    for (size_t i = 0; i < count; ++i) {
      if (node.inputs[i] == kNoValue || IsAttentionMask(node, i)) continue;
      if (rewriter.info(node.inputs[i]).type == DataType::kFloat32) operands.push_back(i);
    }
    return operands;
  }

  Fate FateOf(const Node& node) const {
    Fate fate;
    for (const ValueId output : node.outputs) {
      fate.reaches_product |= fates_[output].reaches_product;
      fate.decides_shape |= fates_[output].decides_shape;
    }
    return fate;
  }

  bool ShouldNarrow(const Rewriter& rewriter, const Node& node,
                    const std::vector<size_t>& operands) const {
    const auto is_computed = [&](size_t i) { return computed_.contains(node.inputs[i]); };
    const auto is_wide = [&](size_t i) {
      return !is_computed(i) && !rewriter.constant(node.inputs[i]);
    };
    const auto fits = [&](size_t i) {
      const Tensor& constant = rewriter.constant(node.inputs[i]);
      return !constant || FitsHalf(constant);
    };
    const Fate fate = FateOf(node);
    if (fate.decides_shape) return false;
    if (IsProductNode(node)) {
      // What is added to a product of two computed tensors may be a mask.
      const bool may_add_mask = node.as<ops::MatMul>() != nullptr &&
                                !rewriter.constant(node.inputs[ops::MatMul::kB]) &&
                                operands.back() > ops::MatMul::kB && is_wide(operands.back());
      return !may_add_mask && std::ranges::all_of(operands, fits);
    }
    const bool is_safe = OnlyPicksElements(node) ||
                         (fate.reaches_product && StaysInHalfRange(rewriter.graph(), node));
    return is_safe && std::ranges::any_of(operands, is_computed) &&
           std::ranges::none_of(operands, is_wide) && std::ranges::all_of(operands, fits);
  }

  ValueId NarrowForm(Rewriter& rewriter, ValueId value) {
    if (const auto found = computed_.find(value); found != computed_.end()) return found->second;
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    return copies_[value] = AddConverted(rewriter, value, DataType::kFloat16);
  }

  // By the values that the graph began with.
  std::vector<Fate> fates_;
  // The FP16 value behind each Cast that this sweep added after a node.
  std::map<ValueId, ValueId> computed_;
  // The FP16 copy of each other FP32 value.
  std::map<ValueId, ValueId> copies_;
};

}  // namespace

absl::Status NarrowToHalfStorage(Graph& graph) {
  Narrower narrower(graph);
  return RewriteKeepingOrigins(
      graph, [&](Rewriter& rewriter, const Node& node) { narrower.Apply(rewriter, node); });
}

}  // namespace sennit::opencl
