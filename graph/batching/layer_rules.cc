// Operators whose definitions give each axis a role: convolutions, products and sequence layers.
#include <array>

#include "graph/batching/rules.h"
#include "graph/ops/attention.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/normalisation.h"
#include "graph/ops/quantised_arithmetic.h"
#include "graph/ops/recurrent.h"
#include "graph/ops/registry.h"
#include "graph/ops/vision/edge.h"
#include "graph/ops/vision/feature.h"
#include "graph/ops/vision/image.h"

namespace sennit::batching {
namespace {

// The second output of MaxPool counts positions through the whole batch.
bool MapImages(Step& step) {
  return step.node().outputs.size() == 1 && step.SoleAxis() == 0 && step.GiveRows(0);
}

bool NormaliseBatch(Step& step) {
  return !step.op<ops::BatchNormalization>().training && MapImages(step);
}

bool Convolve(Step& step) {
  using enum ops::Conv::Input;
  return step.OthersAreShared({kInput, kResidual}) && step.HaveRows({kInput, kResidual}, 0) &&
         step.GiveRows(0);
}

// The axis of the rows in the product of inputs 0 and 1.
std::optional<size_t> ProductAxis(const Step& step) {
  Broadcastee a = step.operand(0);
  Broadcastee b = step.operand(1);
  if (a.dims.size() < 2 || a.axis == a.dims.size() - 1) return std::nullopt;
  if (b.axis && *b.axis + 2 >= b.dims.size()) return std::nullopt;
  if (b.dims.size() == 1) return a.axis;
  const size_t stack_rank = step.output_rank() - 2;
  if (a.axis == a.dims.size() - 2) return b.axis ? std::nullopt : std::optional(stack_rank);
  a.dims = a.dims.first(a.dims.size() - 2);
  b.dims = b.dims.first(b.dims.size() - 2);
  return BroadcastAxis(std::array{a, b}, stack_rank);
}

bool MultiplyMatrices(Step& step) {
  using enum ops::MatMul::Input;
  const std::optional<size_t> axis = ProductAxis(step);
  return axis && step.input(kBias).shared() && step.HaveRows({kResidual}, *axis) &&
         step.GiveRows(axis);
}

bool MultiplyQuantised(Step& step) {
  using enum ops::QuantisedProduct::Input;
  for (const size_t per_row : {kInputZeroPoint, kInputScale}) {
    if (step.has(per_row) && Product(step.dims(per_row)) != 1) return false;
  }
  for (const size_t per_column : {kWeightZeroPoint, kWeightScale}) {
    if (step.has(per_column) && step.rank(per_column) > 1) return false;
  }
  return step.OthersAreShared({kInput, kWeights}) && step.GiveRows(ProductAxis(step));
}

bool MultiplyGeneral(Step& step) {
  if (!step.input(1).shared() || !step.HaveRows({0}, step.op<ops::Gemm>().transpose_a ? 1 : 0)) {
    return false;
  }
  std::vector<Broadcastee> terms = {{*step.output().dims, 0}};
  if (step.has(2)) terms.push_back(step.operand(2));
  return step.GiveRows(BroadcastAxis(terms, 2));
}

bool Attend(Step& step) {
  using enum ops::Attention::Input;
  const Dims scores(4);
  std::vector<Broadcastee> terms = {{scores, 0}};
  if (step.has(kMask)) terms.push_back(step.operand(kMask));
  return step.HaveRows({kQuery, kKey, kValue, kPastKey, kPastValue, kKeyCounts}, 0) &&
         step.GiveRows(BroadcastAxis(terms, scores.size()));
}

bool Recur(Step& step) {
  using enum ops::Recurrent::Input;
  const bool batch_first = step.op<ops::Recurrent>().batch_first;
  const size_t axis = batch_first ? 0 : 1;
  return step.OthersAreShared({kInput, kLengths, kInitialHidden, kInitialCell}) &&
         step.HaveRows({kInput, kInitialHidden, kInitialCell}, axis) &&
         step.HaveRows({kLengths}, 0) && step.GiveRows(batch_first ? 0 : 2) &&
         step.GiveRows(axis, ops::Recurrent::kFinalHidden);
}

bool ProcessImages(Step& step) {
  for (size_t i = 0; i < step.node().inputs.size(); ++i) {
    if (!step.has(i)) continue;
    const bool per_image = step.op<vision::ImageOperator>().IsPerImage(i, step.rank(i));
    if (per_image ? step.input(i).axis != 0 : !step.input(i).shared()) return false;
  }
  return step.GiveRows(0);
}

}  // namespace

void AddLayerRules(Rules& rules) {
  RuleTable& table = rules.on_rows;
  table.Add({"AveragePool", "ConvInteger", "ConvTranspose", "DepthToSpace", "GlobalAveragePool",
             "GlobalLpPool", "GlobalMaxPool", "GroupNormalization", "InstanceNormalization",
             "LpPool", "LRN", "MaxPool", "SpaceToDepth", ops::kQuantisedConv},
            MapImages);
  table.Add({"BatchNormalization"}, NormaliseBatch);
  table.Add({"Conv", ops::kFusedConv}, Convolve);
  table.Add({"MatMul", ops::kFusedMatMul}, MultiplyMatrices);
  table.Add({"MatMulInteger", ops::kQuantisedMatMul}, MultiplyQuantised);
  table.Add({"Gemm"}, MultiplyGeneral);
  table.Add({"Attention", ops::kFusedAttention}, Attend);
  table.Add({"GRU", "LSTM", "RNN"}, Recur);
  table.Add({vision::kGradeEdges, vision::kTraceEdges}, ProcessImages);
  table.Add({vision::kTrackPointsName}, ProcessImages);
  for (const vision::DetectorNames& names : vision::kDetectorNames) {
    table.Add({names.scoring, names.selection}, ProcessImages);
  }
  for (const OperatorSchema& schema : ops::AllSchemas()) {
    if (schema.name.starts_with(vision::kDomain)) table.Add({schema.name}, ProcessImages);
  }
}

}  // namespace sennit::batching
