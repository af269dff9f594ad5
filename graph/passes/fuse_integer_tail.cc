#include "graph/ops/quantised_arithmetic.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

using ops::QuantisedProduct;

// `value` as a list with a number per output channel of `product`, if it is such a constant.
Tensor PerOutputChannel(const Rewriter& rewriter, const Node& product, ValueId value) {
  const std::optional<Dims>& dims = rewriter.info(product.outputs[0]).dims;
  // After a product with a vector, the last axis holds rows rather than columns.
  if (!dims || rewriter.info(product.inputs[QuantisedProduct::kWeights]).has_rank(1)) return {};
  const size_t axis = product.as<ops::QuantisedConv>() != nullptr ? 1 : dims->size() - 1;
  if (!(*dims)[axis].is_number()) return {};
  const int64_t channels = (*dims)[axis].number();
  const auto numbers = PerChannel(rewriter.constant(value), dims->size(), axis, channels);
  return numbers ? FiniteTensor(DataType::kFloat32, {channels}, *numbers) : Tensor();
}

// `sums` is the FP32 Cast of an integer product, and `scale` is a scalar times a constant.
bool FuseIntegerScales(Rewriter& rewriter, ValueId sums, ValueId scale) {
  const Node* cast = rewriter.FusableProducer(sums, "Cast");
  // Products of the same input and equal weight scales may share this one.
  const Node* factors = rewriter.Producer(scale, "Mul");
  if (cast == nullptr || factors == nullptr) return false;
  const Node* product = rewriter.FusableProducer(cast->inputs[0], "MatMulInteger");
  if (product == nullptr) product = rewriter.FusableProducer(cast->inputs[0], "ConvInteger");
  if (product == nullptr) return false;
  for (const size_t side : {0, 1}) {
    if (!rewriter.info(factors->inputs[side]).has_rank(0)) continue;
    const Tensor weight_scale = PerOutputChannel(rewriter, *product, factors->inputs[1 - side]);
    if (!weight_scale) continue;
    std::vector<ValueId> inputs = product->inputs;
    inputs.resize(QuantisedProduct::kInputScale, kNoValue);
    inputs.insert(inputs.end(), {factors->inputs[side], rewriter.Constant(weight_scale)});
    const bool is_conv = product->as<ops::QuantisedConv>() != nullptr;
    rewriter.Replace(rewriter.Add(is_conv ? ops::kQuantisedConv : ops::kQuantisedMatMul,
                                  std::move(inputs), product->attributes));
    return true;
  }
  return false;
}

bool FuseIntegerBias(Rewriter& rewriter, ValueId scaled, ValueId addend) {
  const Node* product = rewriter.FusableProducer(scaled);
  if (product == nullptr || product->as<QuantisedProduct>() == nullptr ||
      product->input(QuantisedProduct::kBias) != kNoValue) {
    return false;
  }
  const Tensor bias = PerOutputChannel(rewriter, *product, addend);
  if (!bias) return false;
  Node biased = *product;
  biased.inputs.resize(QuantisedProduct::kBias);
  biased.inputs.push_back(rewriter.Constant(bias, rewriter.graph().values[addend].name));
  rewriter.Replace(rewriter.AddNode(std::move(biased)));
  return true;
}

}  // namespace

void FuseIntegerTail(Rewriter& rewriter, const Node& node) {
  const bool scales = node.op_type() == "Mul";
  if (!scales && node.op_type() != "Add") return;
  if (rewriter.info(node.outputs[0]).type != DataType::kFloat32) return;
  const auto fuse = scales ? FuseIntegerScales : FuseIntegerBias;
  if (!fuse(rewriter, node.inputs[0], node.inputs[1]))
    fuse(rewriter, node.inputs[1], node.inputs[0]);
}

}  // namespace sennit::passes
