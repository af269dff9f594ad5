#include "graph/passes/quantised_patterns.h"

#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"

namespace sennit::passes {
namespace {

// Within these, the product of two scales is a normal FP32 number.
constexpr float kLeastScale = 1e-18F;
constexpr float kGreatestScale = 1e9F;

std::optional<Quantisation> ReadQuantisation(const Rewriter& rewriter, const Node& node,
                                             const TensorInfo& integers, const TensorInfo& reals) {
  const auto& op = *node.as<ops::LinearQuantisation>();
  const Tensor& scale = rewriter.constant(node.input(ops::LinearQuantisation::kScale));
  const ValueId zero_point = node.input(ops::LinearQuantisation::kZeroPoint);
  // Without dimensions, the shape rule has not checked the operands yet.
  if (!reals.dims || !integers.dims || reals.type != DataType::kFloat32 ||
      scale.type() != DataType::kFloat32 || scale.rank() > 1 || op.block_size != 0 ||
      (zero_point != kNoValue && !rewriter.constant(zero_point))) {
    return std::nullopt;
  }
  Quantisation found{.node = &node, .type = integers.type, .scales = ToVector<float>(scale)};
  const auto is_usual = [](float x) { return x >= kLeastScale && x <= kGreatestScale; };
  if (found.scales.empty() || !std::ranges::all_of(found.scales, is_usual)) return std::nullopt;
  found.zero_points = zero_point == kNoValue ? Ints(found.scales.size())
                                             : ToVector<int64_t>(rewriter.constant(zero_point));
  if (!found.is_per_tensor()) found.axis = ops::AxisIndex(op.axis, integers.dims->size());
  return found;
}

ops::Activation FusedActivation(const Node& node) {
  if (const auto* conv = node.as<ops::Conv>()) return conv->activation;
  if (const auto* matmul = node.as<ops::MatMul>()) return matmul->activation;
  return {};
}

}  // namespace

std::optional<Quantisation> Quantisation::OfQuantize(const Rewriter& rewriter, const Node& node) {
  const auto* op = node.as<ops::Quantize>();
  if (op == nullptr || (op->precision && op->precision != DataType::kFloat32)) return std::nullopt;
  return ReadQuantisation(rewriter, node, rewriter.info(node.outputs[0]),
                          rewriter.info(node.inputs[0]));
}

std::optional<Quantisation> Quantisation::Behind(const Rewriter& rewriter, ValueId value) {
  const Node* node = rewriter.Producer(value, "DequantizeLinear");
  if (node == nullptr) return std::nullopt;
  return ReadQuantisation(rewriter, *node, rewriter.info(node->inputs[0]), rewriter.info(value));
}

bool Quantisation::Matches(const Quantisation& other) const {
  return is_per_tensor() && type == other.type && scales == other.scales &&
         zero_points == other.zero_points;
}

ValueId Quantisation::ZeroPoint(Rewriter& rewriter) const {
  const ValueId stated = node->input(ops::LinearQuantisation::kZeroPoint);
  if (stated != kNoValue) return stated;
  const Tensor zero = Tensor::Allocate(type, {}).value();
  ConvertElements(Tensor::Scalar(0), zero);
  return rewriter.Constant(zero);
}

std::optional<QuantisedResult> QuantisedResult::Find(const Rewriter& rewriter,
                                                     const Node& quantize) {
  std::optional<Quantisation> output = Quantisation::OfQuantize(rewriter, quantize);
  if (!output || !output->is_per_tensor() || !output->is_8_bit()) return std::nullopt;
  const Node* producer = rewriter.FusableProducer(output->input());
  if (producer == nullptr) return std::nullopt;

  ops::Activation activation = FusedActivation(*producer);
  if (const auto separate = ops::AsActivation(rewriter.graph(), *producer)) {
    activation = *separate;
    producer = rewriter.FusableProducer(producer->inputs[0]);
    if (producer == nullptr || FusedActivation(*producer)) return std::nullopt;
  }
  auto range = ops::IntegerRange::Of(output->type);
  if (activation) {
    const bool is_clip =
        activation.kind == ops::Activation::Kind::kClip && activation.alpha <= activation.beta;
    if (!is_clip) return std::nullopt;
    // Quantising keeps order, so clipping the integers to the quantised bounds is exact.
    range = {range.Quantise(activation.alpha / output->scales[0], output->zero_points[0]),
             range.Quantise(activation.beta / output->scales[0], output->zero_points[0])};
  }
  return QuantisedResult{*std::move(output), producer, range};
}

void QuantisedResult::WriteBounds(Attributes& attributes) const {
  const auto all = ops::IntegerRange::Of(output.type);
  if (range.low != all.low) attributes["output_min"] = range.low;
  if (range.high != all.high) attributes["output_max"] = range.high;
}

}  // namespace sennit::passes
