#include "compute/cpu/integer/float_tail.h"

#include "graph/ops/registry.h"
#include "graph/passes/patterns.h"

namespace sennit::cpu {
namespace {

const OperatorSchema& FloatTailSchema() {
  static const OperatorSchema kSchema = [] {
    OperatorSchema schema = *ops::FindSchema(ops::kQuantisedMatMul);
    schema.name = "cpu.QuantisedMatMul";
    schema.inputs.push_back(Optional(Of(DataType::kFloat32)));
    schema.outputs = {Of(DataType::kFloat32)};
    schema.create = nullptr;
    return schema;
  }();
  return kSchema;
}

bool IsCoveredProduct(const Rewriter& rewriter, const Node& node) {
  using enum ops::QuantisedProduct::Input;
  if (node.op_type() != ops::kQuantisedMatMul) return false;
  const auto is_float = [&](size_t i) {
    return rewriter.info(node.inputs[i]).type == DataType::kFloat32;
  };
  const auto is_scalar = [&](size_t i) {
    return node.input(i) == kNoValue || rewriter.info(node.inputs[i]).has_rank(0);
  };
  return node.input(kOutputScale) == kNoValue && is_float(kInputScale) && is_float(kWeightScale) &&
         is_scalar(kInputScale) && is_scalar(kInputZeroPoint) &&
         rewriter.info(node.inputs[kWeights]).has_rank(2);
}

// Replaces the node on offer with the producer of `value` and one more step of its tail.
bool ExtendFloatTail(Rewriter& rewriter, ValueId value, ValueId residual,
                     const ops::Activation& activation) {
  const Node* producer = rewriter.FusableProducer(value);
  if (producer == nullptr) return false;
  auto tail = std::make_shared<MatMulWithFloatTail>();
  if (const auto* open = producer->as<MatMulWithFloatTail>()) {
    if (open->activation || residual != kNoValue) return false;
    tail->product = open->product;
  } else if (IsCoveredProduct(rewriter, *producer)) {
    tail->product = producer->op;
  } else {
    return false;
  }
  tail->activation = activation;
  Node fused = *producer;
  fused.schema = &FloatTailSchema();
  fused.op = std::move(tail);
  if (residual != kNoValue) {
    fused.inputs.resize(MatMulWithFloatTail::kResidual, kNoValue);
    fused.inputs.push_back(residual);
  }
  rewriter.Replace(rewriter.AddNode(std::move(fused)));
  return true;
}

void FuseFloatTail(Rewriter& rewriter, const Node& node) {
  if (const auto activation = ops::AsActivation(rewriter.graph(), node)) {
    ExtendFloatTail(rewriter, node.inputs[0], kNoValue, *activation);
    return;
  }
  if (node.op_type() != "Add") return;
  const ValueId a = node.inputs[0];
  const ValueId b = node.inputs[1];
  if (!passes::SameDims(rewriter.info(a), rewriter.info(b))) return;
  if (!ExtendFloatTail(rewriter, a, b, {})) ExtendFloatTail(rewriter, b, a, {});
}

}  // namespace

absl::Status FuseFloatTails(Graph& graph) { return Rewrite(graph, FuseFloatTail).status(); }

}  // namespace sennit::cpu
