#include "compute/lowering/quantised_layout.h"

#include "graph/ops/quantised_arithmetic.h"
#include "graph/ops/registry.h"

namespace sennit {
namespace {

OperatorSchema AsIntegerConv(std::string_view op_type) {
  OperatorSchema schema = *ops::FindSchema(op_type);
  schema.name = kChannelsLastIntegerConv;
  schema.create = nullptr;
  return schema;
}

}  // namespace

const OperatorSchema* ChannelsLastIntegerConvSchema(const Graph& graph, const Node& node) {
  using enum ops::QuantisedProduct::Input;
  static const OperatorSchema kUnscaled = AsIntegerConv("ConvInteger");
  static const OperatorSchema kScaled = AsIntegerConv(ops::kQuantisedConv);
  for (const size_t input : {kInputScale, kWeightScale, kOutputScale}) {
    const ValueId scale = node.input(input);
    if (scale != kNoValue && graph.info(scale).type != DataType::kFloat32) return nullptr;
  }
  return node.input(kInputScale) == kNoValue ? &kUnscaled : &kScaled;
}

const OperatorSchema& ChannelsLastBytePoolSchema() {
  static const OperatorSchema kSchema{.name = kChannelsLastBytePool, .types = ops::kInt8Types};
  return kSchema;
}

std::vector<size_t> QuantisedImageInputs(const Graph& graph, const Node& node) {
  if (node.as<ops::QuantisedAdd>() != nullptr) {
    return {ops::QuantisedAdd::kA, ops::QuantisedAdd::kB};
  }
  if (node.as<ops::DynamicQuantize>() != nullptr) return {0};
  if (node.as<ops::LinearQuantisation>() == nullptr) return {};
  const std::optional<Shape> scale =
      graph.info(node.inputs[ops::LinearQuantisation::kScale]).shape();
  if (!scale || scale->size() > 1 || ElementCount(*scale) != 1) return {};
  return {ops::LinearQuantisation::kInput};
}

}  // namespace sennit
