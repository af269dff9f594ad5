#include "compute/opencl/elementwise/chain.h"

#include <algorithm>
#include <ranges>

#include "compute/opencl/elementwise/formulas.h"
#include "graph/ops/axes.h"
#include "graph/ops/elementwise.h"
#include "graph/passes/rewriter.h"

namespace sennit::opencl {
namespace {

// Together these keep a kernel's arguments within the 1,024 bytes that every device allows.
constexpr size_t kMostChainSteps = 24;
constexpr size_t kMostChainInputs = 16;
constexpr int64_t kMostChainTensors = 8;

bool FitsOneKernel(const Graph& graph, const std::vector<ValueId>& inputs) {
  const auto is_tensor = [&](ValueId input) {
    return input != kNoValue && !IsFloatParameter(graph.info(input));
  };
  return inputs.size() <= kMostChainInputs &&
         std::ranges::count_if(inputs, is_tensor) <= kMostChainTensors;
}

// `before` computes the input `link` of `after`.
Chain Joined(Chain before, ValueId link, const Chain& after) {
  Chain chain;
  before.steps.back().outputs = {link};
  chain.steps = std::move(before.steps);
  chain.steps.insert(chain.steps.end(), after.steps.begin(), after.steps.end());
  before.inputs.insert(before.inputs.end(), after.inputs.begin(), after.inputs.end());
  for (const ValueId input : before.inputs) {
    if (input == kNoValue || input == link || std::ranges::count(chain.inputs, input) > 0) continue;
    chain.inputs.push_back(input);
  }
  chain.type = after.type;
  return chain;
}

// A producer that is broadcast is computed again for each repeat, which costs less than a launch.
void JoinProducers(Rewriter& rewriter, const Node& node) {
  static const OperatorSchema kSchema{.name = "opencl.Elementwise",
                                      .inputs = {Variadic(Of(kFixedSizeTypes))},
                                      .outputs = {Of(kFixedSizeTypes)}};
  const Graph& graph = rewriter.graph();
  if (!Chain::Accepts(graph, node)) return;
  Chain chain = Chain::Of(graph, node);
  for (const ValueId input : node.inputs) {
    const Node* producer = rewriter.FusableProducer(input);
    if (producer == nullptr) continue;
    if (producer->as<Chain>() == nullptr && !Chain::Accepts(graph, *producer)) continue;
    Chain longer = Joined(Chain::Of(graph, *producer), input, chain);
    if (longer.steps.size() <= kMostChainSteps && FitsOneKernel(graph, longer.inputs)) {
      chain = std::move(longer);
    }
  }
  if (chain.steps.size() == 1) return;
  rewriter.Replace(rewriter.AddNode(
      {.schema = &kSchema, .op = std::make_shared<Chain>(chain), .inputs = chain.inputs}));
}

// By `ValueId`.
std::vector<bool> ValuesThatDecideShapes(const Graph& graph) {
  std::vector<bool> deciding(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.schema->kind == OperatorKind::kShapeQuery) continue;
    const bool decides = std::ranges::any_of(node.outputs, [&](ValueId v) { return deciding[v]; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      if (decides || node.schema->input(i).decides_shape) deciding[node.inputs[i]] = true;
    }
  }
  return deciding;
}

}  // namespace

bool Chain::Accepts(const Graph& graph, const Node& node) {
  return HasFormula(node, graph.InputInfos(node)) && FitsOneKernel(graph, node.inputs);
}

Chain Chain::Of(const Graph& graph, const Node& node) {
  if (const auto* chain = node.as<Chain>()) return *chain;
  Chain chain;
  chain.steps = {
      {.schema = node.schema, .op = node.op, .inputs = node.inputs, .outputs = node.outputs}};
  chain.inputs = node.inputs;
  chain.type = graph.info(node.outputs[0]).type;
  return chain;
}

absl::StatusOr<std::map<ValueId, TensorInfo>> Chain::Infer(
    std::span<const TensorInfo* const> input_infos) const {
  std::map<ValueId, TensorInfo> infos;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != kNoValue) infos[inputs[i]] = *input_infos[i];
  }
  for (const Node& step : steps) {
    std::vector<const TensorInfo*> operands;
    for (const ValueId input : step.inputs) {
      operands.push_back(input == kNoValue ? nullptr : &infos.at(input));
    }
    SENNIT_ASSIGN_OR_RETURN(auto outputs, InferOutputs(*step.schema, *step.op, operands, 1));
    infos[step.outputs[0]] = std::move(outputs[0]);
  }
  return infos;
}

absl::Status Chain::InferShapes(ShapeContext& context) const {
  std::vector<const TensorInfo*> input_infos;
  for (size_t i = 0; i < context.input_count(); ++i) input_infos.push_back(&context.info(i));
  SENNIT_ASSIGN_OR_RETURN(const auto infos, Infer(input_infos));
  context.SetDims(0, *infos.at(steps.back().outputs[0]).dims);
  return absl::OkStatus();
}

double Chain::Flops(const ShapeContext& context) const {
  return ops::Volume(*context.output(0).dims) * static_cast<double>(steps.size());
}

// Arithmetic on shapes is left alone: specialising evaluates it with the reference backend.
absl::Status FuseChains(Graph& graph) {
  const std::vector<bool> deciding = ValuesThatDecideShapes(graph);
  const auto rule = [&](Rewriter& rewriter, const Node& node) {
    if (!deciding[node.outputs[0]]) JoinProducers(rewriter, node);
  };
  return Rewrite(graph, rule).status();
}

}  // namespace sennit::opencl
