#include "compute/cpu/direct/separable_block.h"

#include <algorithm>
#include <array>

#include "compute/cpu/direct/depthwise_rows.h"
#include "compute/lowering/channels_last.h"
#include "graph/passes/rewriter.h"

namespace sennit::cpu {
namespace {

// Runs the shape rule of each stage in turn, and shows `visit` the outcome.
template <typename Visit>
absl::Status InferStages(const SeparableBlock& block, const ShapeContext& context, Visit visit) {
  const auto operand = [&](size_t i) { return context.has(i) ? &context.info(i) : nullptr; };
  TensorInfo image = context.info(SeparableBlock::kInput);
  for (const auto& [op, weights] :
       {std::pair{block.expand.get(), SeparableBlock::kExpandWeights},
        std::pair{block.depthwise.get(), SeparableBlock::kDepthwiseWeights},
        std::pair{block.project.get(), SeparableBlock::kProjectWeights}}) {
    if (op == nullptr) continue;
    const bool projects = weights == SeparableBlock::kProjectWeights;
    const std::array<const TensorInfo*, 4> inputs{
        &image, operand(weights), operand(weights + 1),
        projects ? operand(SeparableBlock::kResidual) : nullptr};
    TensorInfo output{.type = image.type};
    ShapeContext stage(inputs, {&output, 1});
    SENNIT_RETURN_IF_ERROR(op->InferShapes(stage));
    visit(*op, stage);
    image = std::move(output);
  }
  return absl::OkStatus();
}

// The shape of the weights, if `node` is a convolution of images with constant weights.
std::optional<Shape> ConstantKernel(const Rewriter& rewriter, const Node* node) {
  if (node == nullptr || node->op_type() != kChannelsLastConv) return std::nullopt;
  const Tensor& weights = rewriter.constant(node->inputs[ops::Conv::kWeights]);
  if (!weights || weights.rank() != 4 || weights.element_count() == 0) return std::nullopt;
  return weights.shape();
}

bool HasResidual(const Node& node) { return node.input(ops::Conv::kResidual) != kNoValue; }

bool IsPointwiseStage(const Rewriter& rewriter, const Node* node) {
  const std::optional<Shape> kernel = ConstantKernel(rewriter, node);
  if (!kernel || (*kernel)[2] != 1 || (*kernel)[3] != 1) return false;
  const auto& conv = ChannelsLast::Unwrap<ops::Conv>(*node);
  return conv.group == 1 &&
         std::ranges::all_of(conv.window.strides, [](int64_t stride) { return stride == 1; }) &&
         std::ranges::all_of(conv.window.pads, [](int64_t pad) { return pad == 0; });
}

// A kernel of one row is most likely for a signal of one row, which cannot be cut into strips.
bool IsDepthwiseStage(const Rewriter& rewriter, const Node* node) {
  const std::optional<Shape> kernel = ConstantKernel(rewriter, node);
  if (!kernel || (*kernel)[1] != 1 || (*kernel)[2] == 1 || (*kernel)[2] > kMaxDepthwiseRows) {
    return false;
  }
  const int64_t groups = ChannelsLast::Unwrap<ops::Conv>(*node).group;
  return groups > 1 && groups == (*kernel)[0] && !HasResidual(*node);
}

// A block's node while it grows.
class BlockDraft {
 public:
  // `first` is a block, or the convolution that a new one starts from.
  explicit BlockDraft(const Node& first) : inputs_(first.inputs) {
    if (const auto* block = first.as<SeparableBlock>()) {
      block_ = *block;
    } else {
      inputs_.resize(1);
    }
    inputs_.resize(SeparableBlock::kInputCount, kNoValue);
  }

  void Expand(const Node& conv) { block_.expand = Take(conv, SeparableBlock::kExpandWeights); }
  void Depthwise(const Node& conv) {
    block_.depthwise = Take(conv, SeparableBlock::kDepthwiseWeights);
  }
  void Project(const Node& conv) {
    block_.project = Take(conv, SeparableBlock::kProjectWeights);
    inputs_[SeparableBlock::kResidual] = conv.input(ops::Conv::kResidual);
  }

  void Replace(Rewriter& rewriter) const {
    static const OperatorSchema kSchema{
        .name = "cpu.SeparableBlock",
        .types = {DataType::kFloat32},
        .inputs = {kData, Optional(kData), Optional(kData), kData, Optional(kData), Optional(kData),
                   Optional(kData), Optional(kData)}};
    rewriter.Replace(rewriter.AddNode(
        {.schema = &kSchema, .op = std::make_shared<SeparableBlock>(block_), .inputs = inputs_}));
  }

 private:
  std::shared_ptr<const Operator> Take(const Node& conv, size_t weights) {
    inputs_[weights] = conv.inputs[ops::Conv::kWeights];
    inputs_[weights + 1] = conv.input(ops::Conv::kBias);
    return conv.op;
  }

  SeparableBlock block_;
  std::vector<ValueId> inputs_;
};

void GrowBlock(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != kChannelsLastConv) return;
  const Node* producer = rewriter.FusableProducer(node.inputs[ops::Conv::kInput]);
  if (producer == nullptr) return;
  BlockDraft draft(*producer);
  if (IsDepthwiseStage(rewriter, &node)) {
    if (!IsPointwiseStage(rewriter, producer) || HasResidual(*producer)) return;
    draft.Expand(*producer);
    draft.Depthwise(node);
  } else if (IsPointwiseStage(rewriter, &node)) {
    const auto* block = producer->as<SeparableBlock>();
    if (block != nullptr ? block->project != nullptr : !IsDepthwiseStage(rewriter, producer))
      return;
    if (block == nullptr) draft.Depthwise(*producer);
    draft.Project(node);
  } else {
    return;
  }
  draft.Replace(rewriter);
}

}  // namespace

absl::Status SeparableBlock::InferShapes(ShapeContext& context) const {
  return InferStages(*this, context, [&](const Operator& /*op*/, const ShapeContext& stage) {
    context.SetDims(0, *stage.output(0).dims);
  });
}

double SeparableBlock::Flops(const ShapeContext& context) const {
  double flops = 0;
  InferStages(*this, context, [&](const Operator& op, const ShapeContext& stage) {
    flops += op.Flops(stage);
  }).IgnoreError();  // The shape rule has passed.
  return flops;
}

absl::Status FuseSeparableBlocks(Graph& graph) { return Rewrite(graph, GrowBlock).status(); }

}  // namespace sennit::cpu
