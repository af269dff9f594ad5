#include "graph/passes/patterns.h"

#include <algorithm>
#include <cmath>

#include "graph/ops/convolution.h"
#include "graph/ops/matmul.h"
#include "graph/ops/movement.h"

namespace sennit::passes {
namespace {

// Whether `view` is a Reshape that leaves this axis to be worked out.
bool InfersAxis(const Graph& graph, const Node& view, size_t axis) {
  if (view.op_type() != "Reshape") return false;
  const TensorInfo& target = graph.info(view.inputs[1]);
  if (target.constant) return ToVector<int64_t>(target.constant)[axis] == -1;
  return target.values && (*target.values)[axis] == -1;
}

}  // namespace

std::optional<Ints> ConstantList(const Rewriter& rewriter, ValueId value) {
  if (value == kNoValue) return Ints();
  if (!rewriter.constant(value)) return std::nullopt;
  return ToVector<int64_t>(rewriter.constant(value));
}

std::optional<Ints> PermutationOf(const Graph& graph, const Node* node) {
  const auto* transpose = node != nullptr ? node->as<ops::Transpose>() : nullptr;
  if (transpose == nullptr || !graph.info(node->inputs[0]).dims) return std::nullopt;
  return transpose->Permutation(graph.info(node->inputs[0]).dims->size());
}

std::optional<Ints> PadsOf(const Rewriter& rewriter, const Node* node) {
  if (node == nullptr || node->as<ops::Pad>() == nullptr) return std::nullopt;
  const std::optional<Dims>& dims = rewriter.info(node->outputs[0]).dims;
  const std::optional<Ints> pads = ConstantList(rewriter, node->input(ops::Pad::kPads));
  const std::optional<Ints> axes = ConstantList(rewriter, node->input(ops::Pad::kAxes));
  if (!dims || !pads || !axes) return std::nullopt;
  return ops::Pad::PadsOfAllAxes(dims->size(), *pads, *axes);
}

Ints Permuted(const Ints& list, const Ints& perm) {
  Ints result;
  for (const int64_t axis : perm) result.push_back(list[axis]);
  return result;
}

std::optional<Ints> ConstantTarget(const Graph& graph, ValueId source, const Node& view) {
  const std::optional<Dims>& wanted = graph.info(view.outputs[0]).dims;
  const std::optional<Dims>& given = graph.info(source).dims;
  if (!wanted || !given) return std::nullopt;
  Ints target;
  std::optional<size_t> inferred;
  for (const Dim dim : *wanted) {
    const size_t axis = target.size();
    if (dim == 0) return std::nullopt;
    if (dim.is_number()) {
      target.push_back(dim.number());
    } else if (axis < given->size() && dim == (*given)[axis]) {
      target.push_back(0);
    } else if (!inferred) {
      inferred = axis;
      target.push_back(-1);
    } else {
      return std::nullopt;
    }
  }
  if (!inferred || InfersAxis(graph, view, *inferred)) return target;
  // A new -1 must not accept counts that the view refuses, nor stand beside a copied axis: if that
  // were empty, nothing would decide the -1.
  const bool copies = std::find(target.begin(), target.end(), 0) != target.end();
  if (copies || !(Product(*wanted) == Product(*given))) return std::nullopt;
  return target;
}

std::optional<std::vector<double>> PerChannel(const Tensor& constant, size_t rank, size_t axis,
                                              int64_t channels) {
  if (!kFloatTypes.contains(constant.type()) || constant.rank() > rank) return std::nullopt;
  if (constant.element_count() == 1) {
    // A shape that is only declared can have any number of channels.
    constexpr int64_t kMaxRepeats = int64_t{1} << 20;
    if (channels > kMaxRepeats) return std::nullopt;
    return std::vector(channels, ToVector<double>(constant)[0]);
  }
  const size_t first_axis = rank - constant.rank();
  if (axis < first_axis || constant.shape()[axis - first_axis] != channels ||
      constant.element_count() != channels) {
    return std::nullopt;
  }
  return ToVector<double>(constant);
}

Tensor FiniteTensor(DataType type, const Shape& shape, const std::vector<double>& numbers) {
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(type, shape);
  if (!tensor.ok()) return {};
  ConvertElements(Tensor::Borrow(DataType::kFloat64, shape, numbers.data()), *tensor);
  const Floats rounded = ToVector<float>(*tensor);
  const bool is_finite =
      std::all_of(rounded.begin(), rounded.end(), [](float x) { return std::isfinite(x); });
  return is_finite ? *tensor : Tensor();
}

std::optional<OpenTail> OpenTail::Find(const Rewriter& rewriter, ValueId value) {
  const Node* node = rewriter.FusableProducer(value);
  if (node == nullptr || !kFloatTypes.contains(rewriter.info(value).type)) return std::nullopt;
  const auto* conv = node->as<ops::Conv>();
  const auto* matmul = node->as<ops::MatMul>();
  if (conv == nullptr && matmul == nullptr) return std::nullopt;
  if (conv != nullptr ? conv->activation : matmul->activation) return std::nullopt;
  return OpenTail{.op_type = conv != nullptr ? ops::kFusedConv : ops::kFusedMatMul,
                  .attributes = node->attributes,
                  .input = node->input(0),
                  .weights = node->input(1),
                  .bias = node->input(2),
                  .residual = node->input(3)};
}

ValueId OpenTail::Write(Rewriter& rewriter) const {
  std::vector inputs = {input, weights, bias, residual};
  while (inputs.back() == kNoValue) inputs.pop_back();
  return rewriter.Add(op_type, std::move(inputs), attributes);
}

std::optional<ConstantConvolution> ConstantConvolution::Find(const Rewriter& rewriter,
                                                             ValueId value) {
  const Node* node = rewriter.FusableProducer(value, "Conv");
  if (node == nullptr) node = rewriter.FusableProducer(value, "ConvTranspose");
  // Without dimensions, the shape rule has not checked the weights yet.
  if (node == nullptr || !rewriter.info(value).dims) return std::nullopt;
  const Tensor& weights = rewriter.constant(node->input(ops::Conv::kWeights));
  const ValueId bias = node->input(ops::Conv::kBias);
  if (!kFloatTypes.contains(weights.type()) || weights.element_count() == 0 ||
      (bias != kNoValue && !rewriter.constant(bias))) {
    return std::nullopt;
  }
  return ConstantConvolution(*node, weights);
}

int64_t ConstantConvolution::channels() const {
  const auto* transposed = node_->as<ops::ConvTranspose>();
  return transposed != nullptr ? weights_.shape()[1] * transposed->group : weights_.shape()[0];
}

Tensor ConstantConvolution::ScaledWeights(const std::vector<double>& scale) const {
  const auto* transposed = node_->as<ops::ConvTranspose>();
  const int64_t rows = weights_.shape()[0];
  const int64_t columns = weights_.shape()[1];
  const int64_t taps = weights_.element_count() / (rows * columns);
  std::vector<double> weights = ToVector<double>(weights_);
  auto weight = weights.begin();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t channel =
          transposed != nullptr ? (row / (rows / transposed->group) * columns) + column : row;
      for (int64_t tap = 0; tap < taps; ++tap) *weight++ *= scale[channel];
    }
  }
  return FiniteTensor(weights_.type(), weights_.shape(), weights);
}

void ConstantConvolution::Absorb(Rewriter& rewriter, const std::vector<double>& scale,
                                 const std::vector<double>& shift) const {
  const Tensor& old_bias = rewriter.constant(node_->input(ops::Conv::kBias));
  std::vector<double> bias = old_bias ? ToVector<double>(old_bias) : std::vector(channels(), 0.0);
  for (size_t i = 0; i < scale.size(); ++i) bias[i] *= scale[i];
  for (size_t i = 0; i < shift.size(); ++i) bias[i] += shift[i];
  const Tensor new_bias = FiniteTensor(weights_.type(), {channels()}, bias);
  if (!new_bias) return;

  ValueId weights = node_->input(ops::Conv::kWeights);
  const std::string name = rewriter.graph().values[weights].name;
  if (!scale.empty()) {
    const Tensor scaled = rewriter.UseCount(weights) == 1 ? ScaledWeights(scale) : Tensor();
    if (!scaled) return;
    weights = rewriter.Constant(scaled, name);
  }
  rewriter.Replace(rewriter.Add(
      node_->op_type(), {node_->inputs[0], weights, rewriter.Constant(new_bias, name + "_bias")},
      node_->attributes));
}

}  // namespace sennit::passes
