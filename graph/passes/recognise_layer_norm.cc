#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/reduction.h"
#include "graph/ops/standardisation.h"
#include "graph/passes/formula.h"
#include "graph/passes/patterns.h"
#include "graph/passes/rules.h"

namespace sennit::passes {
namespace {

using LayerNorm = ops::LayerNormalization;

// The extents of the axes from `first` on, if they are numbers.
std::optional<Shape> TrailingShape(const TensorInfo& info, int64_t first) {
  if (!info.dims) return std::nullopt;
  return ToShape(std::span(*info.dims).subspan(ops::AxisIndex(first, info.dims->size())));
}

// The first axis of a ReduceMean that keeps its axes and covers all from there on.
std::optional<int64_t> TrailingMeanAxis(const Rewriter& rewriter, const Node* node) {
  if (node == nullptr || node->op_type() != "ReduceMean") return std::nullopt;
  const auto* mean = node->as<ops::Reduce>();
  const std::optional<Dims>& dims = rewriter.info(node->inputs[0]).dims;
  const std::optional<Ints> axes = ConstantList(rewriter, node->input(1));
  if (!mean->keep_dims || !dims || !axes) return std::nullopt;
  const std::vector<bool> reduced = mean->ReducedAxes(dims->size(), *axes);
  const int64_t count = std::count(reduced.begin(), reduced.end(), true);
  if (count == 0 || !std::is_sorted(reduced.begin(), reduced.end())) return std::nullopt;
  return -count;
}

// sqrt(mean(value ^ 2) + epsilon).
struct RootMeanSquare {
  ValueId value;
  // How often the square reads `value`.
  int reads;
  int64_t axis;
  float epsilon;
  Shape shape;
};

// `radicand` is what stands under the root.
std::optional<RootMeanSquare> MatchMeanSquare(const Rewriter& rewriter, ValueId radicand) {
  const Polynomial sum = Polynomial::Of(rewriter, radicand);
  const double epsilon = sum.coefficients[0];
  if (sum.coefficients != Polynomial::Coefficients{epsilon, 1}) return std::nullopt;
  const Node* mean = rewriter.FusableProducer(sum.variable);
  const std::optional<int64_t> axis = TrailingMeanAxis(rewriter, mean);
  if (!axis) return std::nullopt;
  const Node* square = rewriter.FusableProducer(mean->inputs[0]);
  if (square == nullptr) return std::nullopt;
  const ValueId value = square->input(0);
  const bool is_product = square->op_type() == "Mul" && square->inputs[1] == value;
  const bool is_power =
      square->op_type() == "Pow" && ScalarBeside(rewriter, square->inputs[1], value) == 2;
  if (!is_product && !is_power) return std::nullopt;
  const std::optional<Shape> shape = TrailingShape(rewriter.info(value), *axis);
  if (!shape || !kFloatTypes.contains(rewriter.info(value).type)) return std::nullopt;
  return RootMeanSquare{value, is_product ? 2 : 1, *axis, static_cast<float>(epsilon), *shape};
}

std::optional<RootMeanSquare> MatchRoot(const Rewriter& rewriter, ValueId value) {
  const Node* root = rewriter.FusableProducer(value, "Sqrt");
  return root == nullptr ? std::nullopt : MatchMeanSquare(rewriter, root->inputs[0]);
}

std::optional<RootMeanSquare> MatchInverseRoot(const Rewriter& rewriter, ValueId value) {
  const Node* node = rewriter.FusableProducer(value);
  if (node == nullptr) return std::nullopt;
  const ValueId a = node->input(0);
  const ValueId b = node->input(1);
  if (node->op_type() == "Reciprocal") return MatchRoot(rewriter, a);
  if (node->op_type() == "Div" && ScalarBeside(rewriter, a, b) == 1) return MatchRoot(rewriter, b);
  if (node->op_type() == "Pow" && ScalarBeside(rewriter, b, a) == -0.5) {
    return MatchMeanSquare(rewriter, a);
  }
  return std::nullopt;
}

// The node x - mean(x) that `rms` squares, if the pattern's other reads are all that it and the
// mean have.
const Node* MatchCentring(const Rewriter& rewriter, const RootMeanSquare& rms, int difference_reads,
                          int mean_reads) {
  const Node* difference = rewriter.Producer(rms.value, "Sub");
  if (difference == nullptr || rewriter.UseCount(rms.value) != rms.reads + difference_reads ||
      rewriter.UseCount(difference->inputs[1]) != 1 + mean_reads) {
    return nullptr;
  }
  const Node* mean = rewriter.Producer(difference->inputs[1]);
  const bool matches =
      TrailingMeanAxis(rewriter, mean) == rms.axis && mean->inputs[0] == difference->inputs[0];
  return matches ? difference : nullptr;
}

// A constant of `shape`, if `value` is one but for leading axes of 1 that do not add to `rank`.
Tensor NormParameter(const Rewriter& rewriter, ValueId value, const Shape& shape, size_t rank) {
  const Tensor& constant = rewriter.constant(value);
  const bool fits = constant && constant.rank() <= rank && constant.rank() >= shape.size() &&
                    constant.element_count() == ElementCount(shape) &&
                    std::equal(shape.rbegin(), shape.rend(), constant.shape().rbegin());
  return fits ? constant.Reshaped(shape) : Tensor();
}

Attributes NormAttributes(const RootMeanSquare& rms) {
  return {{"axis", rms.axis}, {"epsilon", rms.epsilon}};
}

// PyTorch's form, d / rms(d), where d is x or x - mean(x). Its scale is ones for now.
bool RecogniseQuotient(Rewriter& rewriter, const Node& node, size_t side) {
  std::optional<RootMeanSquare> rms;
  if (node.op_type() == "Div" && side == 0) rms = MatchRoot(rewriter, node.inputs[1]);
  if (node.op_type() == "Mul") rms = MatchInverseRoot(rewriter, node.inputs[1 - side]);
  if (!rms || rms->value != node.inputs[side]) return false;
  const Tensor ones = FiniteTensor(rewriter.info(rms->value).type, rms->shape,
                                   std::vector<double>(ElementCount(rms->shape), 1));
  if (!ones) return false;
  const Node* centring = MatchCentring(rewriter, *rms, 1, 0);
  rewriter.Replace(rewriter.Add(
      centring != nullptr ? "LayerNormalization" : "RMSNormalization",
      {centring != nullptr ? centring->inputs[0] : rms->value, rewriter.Constant(ones)},
      NormAttributes(*rms)));
  return true;
}

// The operand of a Mul other than `known`.
ValueId Cofactor(const Node* product, ValueId known) {
  if (product == nullptr) return kNoValue;
  if (product->inputs[0] == known) return product->inputs[1];
  return product->inputs[1] == known ? product->inputs[0] : kNoValue;
}

// TensorFlow's form, x * g + (bias - mean(x) * g), where g = scale / rms(x - mean(x)).
bool RecogniseGainAndOffset(Rewriter& rewriter, const Node& node, size_t side) {
  const Node* scaled = rewriter.FusableProducer(node.inputs[side], "Mul");
  const Node* offset = rewriter.FusableProducer(node.inputs[1 - side], "Sub");
  if (node.op_type() != "Add" || scaled == nullptr || offset == nullptr) return false;
  const Node* scaled_mean = rewriter.FusableProducer(offset->inputs[1], "Mul");
  for (const ValueId g : scaled->inputs) {
    const Node* gain = rewriter.Producer(g, "Mul");
    if (gain == nullptr || rewriter.UseCount(g) != 2) continue;
    const size_t scale_side = rewriter.constant(gain->inputs[0]) ? 0 : 1;
    const auto rms = MatchInverseRoot(rewriter, gain->inputs[1 - scale_side]);
    const Node* centring = rms ? MatchCentring(rewriter, *rms, 0, 1) : nullptr;
    if (centring == nullptr ||
        centring->inputs != std::vector{Cofactor(scaled, g), Cofactor(scaled_mean, g)}) {
      continue;
    }
    const size_t rank = rewriter.info(rms->value).dims->size();
    const Tensor scale = NormParameter(rewriter, gain->inputs[scale_side], rms->shape, rank);
    const Tensor bias = NormParameter(rewriter, offset->inputs[0], rms->shape, rank);
    if (!scale || !bias) continue;
    rewriter.Replace(
        rewriter.Add("LayerNormalization",
                     {centring->inputs[0], rewriter.Constant(scale), rewriter.Constant(bias)},
                     NormAttributes(*rms)));
    return true;
  }
  return false;
}

bool IsAllOnes(const Tensor& constant) {
  return constant &&
         std::ranges::all_of(ToVector<double>(constant), [](double x) { return x == 1; });
}

// Moves a Mul into a scale of ones, or an Add into a missing bias.
bool AbsorbNormParameter(Rewriter& rewriter, const Node& node, size_t side) {
  const Node* producer = rewriter.FusableProducer(node.inputs[side]);
  const auto* norm = producer == nullptr ? nullptr : producer->as<LayerNorm>();
  if (norm == nullptr || producer->outputs.size() != 1 ||
      producer->input(LayerNorm::kBias) != kNoValue) {
    return false;
  }
  const bool is_scale =
      node.op_type() == "Mul" && IsAllOnes(rewriter.constant(producer->inputs[LayerNorm::kScale]));
  if (!is_scale && !(node.op_type() == "Add" && norm->centred)) return false;
  const TensorInfo& output = rewriter.info(node.inputs[side]);
  const std::optional<Shape> shape = TrailingShape(output, norm->axis);
  if (!shape) return false;
  const Tensor parameter =
      NormParameter(rewriter, node.inputs[1 - side], *shape, output.dims->size());
  if (!parameter) return false;
  Node absorbing = *producer;
  if (is_scale) absorbing.inputs.pop_back();
  absorbing.inputs.push_back(rewriter.Constant(parameter));
  rewriter.Replace(rewriter.AddNode(std::move(absorbing)));
  return true;
}

}  // namespace

void RecogniseLayerNorm(Rewriter& rewriter, const Node& node) {
  if (node.op_type() != "Add" && node.op_type() != "Mul" && node.op_type() != "Div") return;
  for (const auto rule : {RecogniseQuotient, RecogniseGainAndOffset, AbsorbNormParameter}) {
    if (rule(rewriter, node, 0) || rule(rewriter, node, 1)) return;
  }
}

}  // namespace sennit::passes
