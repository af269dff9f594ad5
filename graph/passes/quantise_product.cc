#include <cmath>

#include "graph/ops/quantised_arithmetic.h"
#include "graph/passes/patterns.h"
#include "graph/passes/quantised_patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

// A quantiser rounds the product of two scales once or twice.
constexpr double kBiasScaleTolerance = 1e-6;
// Leaves the other half of INT32 to the sums.
constexpr double kGreatestBiasSteps = 1 << 30;

// The integer operator for a float one.
struct IntegerForm {
  std::string_view op_type;
  Attributes attributes;
  // The axis of the weights that holds the output channels.
  size_t channel_axis = 0;
};

std::optional<IntegerForm> FindIntegerForm(const Node& node, size_t weight_rank) {
  if (node.input(ops::Conv::kResidual) != kNoValue) return std::nullopt;
  if (node.as<ops::Conv>() != nullptr) {
    IntegerForm form{ops::kQuantisedConv, node.attributes};
    std::erase_if(form.attributes,
                  [](const auto& entry) { return entry.first.starts_with("activation"); });
    return form;
  }
  const auto* matmul = node.as<ops::MatMul>();
  const auto* gemm = node.as<ops::Gemm>();
  const bool is_plain = matmul != nullptr ? matmul->alpha == 1
                                          : gemm != nullptr && !gemm->transpose_a &&
                                                gemm->alpha == 1 && gemm->beta == 1;
  if (!is_plain || weight_rank < 2) return std::nullopt;
  if (matmul != nullptr ? matmul->transpose_b : gemm->transpose_b) {
    return IntegerForm{ops::kQuantisedMatMul, {{"transB", int64_t{1}}}, weight_rank - 2};
  }
  return IntegerForm{ops::kQuantisedMatMul, {}, weight_rank - 1};
}

// The INT32 constant behind `bias`, if its scales are those of the sums.
Tensor StatedIntegerBias(const Rewriter& rewriter, ValueId bias,
                         const std::vector<double>& sum_scales) {
  const std::optional<Quantisation> stated = Quantisation::Behind(rewriter, bias);
  if (!stated) return {};
  const Tensor& integers = rewriter.constant(stated->input());
  const int64_t channels = std::ssize(sum_scales);
  if (integers.type() != DataType::kInt32 || integers.element_count() != channels ||
      integers.rank() == 0 || integers.shape().back() != channels) {
    return {};
  }
  for (size_t i = 0; i < sum_scales.size(); ++i) {
    const size_t own = stated->is_per_tensor() ? 0 : i;
    const double error = std::abs((stated->scales[own] / sum_scales[i]) - 1);
    if (stated->zero_points[own] != 0 || error > kBiasScaleTolerance) return {};
  }
  return integers.Reshaped({channels});
}

// A float bias in steps of the sums, if they are fine enough to keep the output within one step.
Tensor RoundedBias(const Tensor& bias, const std::vector<double>& sum_scales, float output_scale) {
  const auto reals = PerChannel(bias, 2, 1, std::ssize(sum_scales));
  if (!reals) return {};
  std::vector<int32_t> integers;
  for (size_t i = 0; i < sum_scales.size(); ++i) {
    const double steps = std::rint((*reals)[i] / sum_scales[i]);
    if (sum_scales[i] > output_scale || !(std::abs(steps) <= kGreatestBiasSteps)) return {};
    integers.push_back(static_cast<int32_t>(steps));
  }
  return Tensor::Vector(integers);
}

}  // namespace

void QuantiseProduct(Rewriter& rewriter, const Node& node) {
  const std::optional<QuantisedResult> result = QuantisedResult::Find(rewriter, node);
  if (!result) return;
  const Node& product = *result->producer;
  const auto x = Quantisation::Behind(rewriter, product.input(0));
  const auto w = Quantisation::Behind(rewriter, product.input(1));
  if (!x || !w || !x->is_8_bit() || !w->is_8_bit() || !x->is_per_tensor()) return;
  const Dims& weight_dims = *rewriter.info(w->input()).dims;
  std::optional<IntegerForm> form = FindIntegerForm(product, weight_dims.size());
  if (!form || (!w->is_per_tensor() && w->axis != form->channel_axis)) return;

  ValueId bias = product.input(2);
  if (bias != kNoValue) {
    const Dim channels = weight_dims[form->channel_axis];
    const TensorInfo& info = rewriter.info(bias);
    // The length of the bias bounds the list below.
    if (!channels.is_number() || !info.dims || !(Product(*info.dims) == channels)) return;
    std::vector<double> sum_scales(channels.number(), x->scales[0]);
    for (size_t i = 0; i < sum_scales.size(); ++i) {
      sum_scales[i] *= w->scales[w->is_per_tensor() ? 0 : i];
    }
    const Tensor integers = info.constant
                                ? RoundedBias(info.constant, sum_scales, result->output.scales[0])
                                : StatedIntegerBias(rewriter, bias, sum_scales);
    if (!integers) return;
    bias = rewriter.Constant(integers, rewriter.graph().values[bias].name);
  }
  result->WriteBounds(form->attributes);
  rewriter.Replace(rewriter.Add(
      form->op_type,
      {x->input(), w->input(), x->ZeroPoint(rewriter), w->ZeroPoint(rewriter), x->scale(),
       w->scale(), bias, result->output.scale(), result->output.ZeroPoint(rewriter)},
      std::move(form->attributes)));
}

}  // namespace sennit::passes
