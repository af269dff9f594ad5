#include "compute/cpu/glue/chain.h"

#include <algorithm>

#include "compute/cpu/glue/sweeps.h"
#include "compute/reference/activation.h"
#include "graph/ops/axes.h"
#include "graph/passes/patterns.h"

namespace sennit::cpu {
namespace {

using ChainSteps = std::vector<ChainStep>;

ChainStep WithParameters(ElementLoop loop, float alpha, float beta = 0) {
  const auto bound = [=](ElementRun run) {
    run.alpha = alpha;
    run.beta = beta;
    loop(run);
  };
  return {bound, {0}};
}

template <typename Function>
ChainStep OnFloats(const Function& function) {
  const auto loop = [function](ElementRun run) {
    function(static_cast<const float*>(run.inputs[0]), run.count, static_cast<float*>(run.output));
  };
  return {loop, {0}};
}

ChainSteps UnarySteps(const ops::Unary& op, DataType type, const Microkernels& isa) {
  using enum ops::Unary::Function;
  if (const ElementLoop loop = isa.glue->find_unary(op.function, type)) {
    return {WithParameters(loop, op.alpha, op.beta)};
  }
  if (type != DataType::kFloat32 || op.function == kIsInf) return {};
  constexpr std::array kBasic{kAbs, kNeg, kReciprocal, kSqrt, kExp, kErf};
  if (std::ranges::count(kBasic, op.function) > 0) {
    return {OnFloats(std::bind_front(isa.unary, op.function))};
  }
  return {OnFloats([op](const float* x, size_t count, float* y) {
    for (size_t i = 0; i < count; ++i) {
      y[i] = static_cast<float>(reference::ApplyUnary(op.function, x[i], op.alpha, op.beta));
    }
  })};
}

// Dividing integers by 0 or -1 may trap, so only constants that are neither may.
bool IsSafeDivisor(const TensorInfo& divisor) {
  if (kFloatTypes.contains(divisor.type)) return true;
  return divisor.constant && std::ranges::none_of(ToVector<int64_t>(divisor.constant),
                                                  [](int64_t x) { return x == 0 || x == -1; });
}

ChainSteps BinarySteps(const Graph& graph, const Node& node, const Microkernels& isa) {
  using enum ops::Binary::Function;
  const ops::Binary::Function function = node.as<ops::Binary>()->function;
  const DataType type = graph.info(node.inputs[0]).type;
  const TensorInfo& last = graph.info(node.inputs.back());
  if (function == kPow && type == DataType::kFloat32 && last.constant &&
      last.constant.element_count() == 1) {
    return {WithParameters(isa.glue->power, ToVector<float>(last.constant)[0])};
  }
  const ElementLoop loop = isa.glue->find_binary(function, type);
  if (loop == nullptr || last.type != type || (function == kDiv && !IsSafeDivisor(last))) return {};
  ChainSteps steps;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    steps.push_back({loop, {i == 1 ? 0 : ChainStep::kPrevious, i}});
  }
  return steps;
}

// For bounds that are not constant, or not floats.
ChainSteps ClipSteps(const Node& node, DataType type, const Microkernels& isa) {
  using enum ops::Binary::Function;
  ChainSteps steps;
  for (const size_t bound : {1, 2}) {
    const ElementLoop loop = isa.glue->find_binary(bound == 1 ? kMax : kMin, type);
    if (loop == nullptr || node.input(bound) == kNoValue) continue;
    steps.push_back({loop, {steps.empty() ? 0 : ChainStep::kPrevious, bound}});
  }
  return steps;
}

ChainStep CastStep(DataType from, DataType to, const Microkernels& isa) {
  if (const ElementLoop loop = isa.glue->find_cast(from, to)) return {loop, {0}};
  const auto convert = [from, to](ElementRun run) {
    const Shape shape{static_cast<int64_t>(run.count)};
    ConvertElements(Tensor::Borrow(from, shape, run.inputs[0]),
                    Tensor::Borrow(to, shape, run.output));
  };
  return {convert, {0}};
}

ChainSteps StepsOf(const Graph& graph, const Node& node, const Microkernels& isa) {
  if (node.input(0) == kNoValue) return {};
  const DataType from = graph.info(node.inputs[0]).type;
  const DataType to = graph.info(node.outputs[0]).type;
  const std::optional<ops::Activation> activation = ops::AsActivation(graph, node);
  if (activation && from == DataType::kFloat32) {
    return {OnFloats(std::bind_front(isa.activate, *activation))};
  }
  if (const auto* unary = node.as<ops::Unary>()) return UnarySteps(*unary, from, isa);
  if (node.as<ops::Binary>() != nullptr) return BinarySteps(graph, node, isa);
  if (node.as<ops::Clip>() != nullptr) return ClipSteps(node, from, isa);
  if (node.as<ops::Cast>() != nullptr) return {CastStep(from, to, isa)};
  if (node.as<ops::Where>() != nullptr) return {{isa.glue->find_where(ElementSize(to)), {0, 1, 2}}};
  return {};
}

// Appends steps to a chain, and the values that they read to its inputs.
struct ChainWriter {
  // `previous` is what the chain has computed so far.
  void Append(const Node& node, const Chain& own, ValueId previous = kNoValue) {
    for (ChainStep step : own.steps) {
      for (size_t& operand : step.operands) {
        if (operand == ChainStep::kPrevious) continue;
        const ValueId value = node.inputs[operand];
        operand = value == previous ? ChainStep::kPrevious : inputs.size();
        if (value != previous) inputs.push_back(value);
      }
      chain.steps.push_back(std::move(step));
    }
    chain.type = own.type;
  }

  Chain chain;
  std::vector<ValueId> inputs;
};

// Whether the inputs that its steps read give the node's output its shape.
bool ReadsItsShape(const Graph& graph, const Node& node, const Chain& chain) {
  const TensorInfo& input = graph.info(node.inputs[0]);
  if (chain.steps[0].operands.size() > 1) return node.as<ops::Clip>() == nullptr;
  return node.as<Chain>() != nullptr || passes::SameDims(input, graph.info(node.outputs[0]));
}

void JoinProducer(Rewriter& rewriter, const Node& node, const Microkernels& isa) {
  // Bounds the scratch memory of a block.
  constexpr size_t kMaxSteps = 12;
  static const OperatorSchema kSchema{.name = "cpu.Elementwise",
                                      .inputs = {Variadic(Of(kFixedSizeTypes))},
                                      .outputs = {Of(kFixedSizeTypes)}};
  const Graph& graph = rewriter.graph();
  const std::optional<Chain> own = Chain::Of(graph, node, isa);
  if (!own || !ReadsItsShape(graph, node, *own)) return;
  for (const size_t operand : own->steps[0].operands) {
    const ValueId value = node.inputs[operand];
    const Node* producer = rewriter.FusableProducer(value);
    // A smaller operand would be computed again for each of its repeats.
    if (producer == nullptr || !passes::SameDims(graph.info(value), graph.info(node.outputs[0]))) {
      continue;
    }
    const std::optional<Chain> before = Chain::Of(graph, *producer, isa);
    if (!before || !ReadsItsShape(graph, *producer, *before) ||
        before->steps.size() + own->steps.size() > kMaxSteps) {
      continue;
    }
    ChainWriter writer;
    writer.Append(*producer, *before);
    writer.Append(node, *own, value);
    return rewriter.Replace(rewriter.AddNode({.schema = &kSchema,
                                              .op = std::make_shared<Chain>(writer.chain),
                                              .inputs = writer.inputs}));
  }
}

}  // namespace

std::optional<Chain> Chain::Of(const Graph& graph, const Node& node, const Microkernels& isa) {
  if (const auto* chain = node.as<Chain>()) return *chain;
  Chain chain;
  chain.steps = StepsOf(graph, node, isa);
  if (chain.steps.empty()) return std::nullopt;
  chain.type = graph.info(node.outputs[0]).type;
  return chain;
}

absl::Status Chain::InferShapes(ShapeContext& context) const {
  Dims dims;
  for (size_t i = 0; i < context.input_count(); ++i) {
    SENNIT_ASSIGN_OR_RETURN(dims, ops::Broadcast(dims, context.dims(i)));
  }
  context.SetDims(0, std::move(dims));
  return absl::OkStatus();
}

double Chain::Flops(const ShapeContext& context) const {
  return ops::Volume(*context.output(0).dims) * static_cast<double>(steps.size());
}

// Arithmetic on shapes is left alone: specialising evaluates it with the reference backend.
absl::Status FuseElementwiseChains(Graph& graph, const Microkernels& isa) {
  std::vector<bool> from_data(graph.values.size());
  for (const Port& input : graph.inputs) from_data[input.value] = true;
  const auto rule = [&](Rewriter& rewriter, const Node& node) {
    const auto is_data = [&](ValueId input) { return input != kNoValue && from_data[input]; };
    if (node.schema->kind == OperatorKind::kShapeQuery) return;
    if (std::ranges::none_of(node.inputs, is_data)) return;
    for (const ValueId output : node.outputs) from_data[output] = true;
    JoinProducer(rewriter, node, isa);
    from_data.resize(graph.values.size(), true);
  };
  return Rewrite(graph, rule).status();
}

}  // namespace sennit::cpu
