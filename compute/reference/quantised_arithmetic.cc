// Doubles hold sums of 8-bit products exactly, so the float operators do the summing.
#include "graph/ops/quantised_arithmetic.h"

#include <array>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"

namespace sennit::reference {
namespace {

using ops::QuantisedProduct;

// `parameter` for each element of `shape`. A list lies along `axis`; an omitted parameter is 0.
template <typename T>
std::vector<T> SpreadAlong(const Tensor& parameter, const Shape& shape, size_t axis) {
  if (!parameter || parameter.element_count() == 1) {
    return std::vector<T>(ElementCount(shape), parameter ? ToVector<T>(parameter)[0] : T{});
  }
  if (parameter.rank() > 1) return BroadcastTo<T>(parameter, shape);
  Shape along_axis(shape.size(), 1);
  along_axis[axis] = shape[axis];
  return BroadcastTo<T>(parameter.Reshaped(along_axis), shape);
}

Tensor OptionalInput(const Call& call, size_t input) {
  return call.has(input) ? call.inputs[input] : Tensor();
}

std::vector<double> Centred(const Tensor& integers, const Tensor& zero_point, size_t axis) {
  std::vector<double> centred = ToVector<double>(integers);
  const Floats zeros = SpreadAlong<float>(zero_point, integers.shape(), axis);
  for (size_t i = 0; i < centred.size(); ++i) centred[i] -= zeros[i];
  return centred;
}

// The sums of the float operator `name` over operands that have lost their zero points.
absl::StatusOr<std::vector<double>> ExactSums(std::string_view name, const Operator& op,
                                              const Call& call, const std::vector<double>& input,
                                              const std::vector<double>& weights) {
  const auto borrow = [](const Tensor& like, const std::vector<double>& elements) {
    return Tensor::Borrow(DataType::kFloat64, like.shape(), elements.data());
  };
  std::vector<double> sums(call.outputs[0].element_count());
  const std::array inputs = {borrow(call.inputs[0], input), borrow(call.inputs[1], weights)};
  std::array outputs = {borrow(call.outputs[0], sums)};
  const Implementations::Function& run = *AllImplementations().Find(name);
  SENNIT_RETURN_IF_ERROR(run(op, {.inputs = inputs, .outputs = outputs}));
  return sums;
}

// `sums` have `shape`, whose axis `channels` holds the output channels and follows that of rows.
void StoreProduct(const QuantisedProduct& op, const Call& call, const std::vector<double>& sums,
                  const Shape& shape, size_t channels) {
  using enum QuantisedProduct::Input;
  const Tensor& output = call.outputs[0];
  if (!call.has(kInputScale)) return Store(Ints(sums.begin(), sums.end()), output);

  Floats scale = SpreadAlong<float>(call.inputs[kInputScale], shape, channels - 1);
  const Floats weight_scale = SpreadAlong<float>(call.inputs[kWeightScale], shape, channels);
  for (size_t i = 0; i < scale.size(); ++i) scale[i] *= weight_scale[i];
  const auto bias = SpreadAlong<double>(OptionalInput(call, kBias), shape, channels);
  if (!call.has(kOutputScale)) {
    Floats y(sums.size());
    for (size_t i = 0; i < y.size(); ++i) {
      y[i] = (static_cast<float>(sums[i]) * scale[i]) + static_cast<float>(bias[i]);
    }
    return Store(y, output);
  }

  const float output_scale = ToVector<float>(call.inputs[kOutputScale])[0];
  const int64_t zero_point = ToVector<int64_t>(call.inputs[kOutputZeroPoint])[0];
  const ops::IntegerRange range = op.bounds.For(output.type());
  Ints y(sums.size());
  for (size_t i = 0; i < y.size(); ++i) {
    const float steps = static_cast<float>(sums[i] + bias[i]) * (scale[i] / output_scale);
    y[i] = range.Quantise(steps, zero_point);
  }
  Store(y, output);
}

absl::Status RunQuantisedConv(const ops::QuantisedConv& op, const Call& call) {
  using enum QuantisedProduct::Input;
  const auto x = Centred(call.inputs[kInput], OptionalInput(call, kInputZeroPoint), 0);
  const auto w = Centred(call.inputs[kWeights], OptionalInput(call, kWeightZeroPoint), 0);
  SENNIT_ASSIGN_OR_RETURN(const auto sums, ExactSums("Conv", op.conv, call, x, w));
  StoreProduct(op, call, sums, call.outputs[0].shape(), 1);
  return absl::OkStatus();
}

absl::Status RunQuantisedMatMul(const ops::QuantisedMatMul& op, const Call& call) {
  using enum QuantisedProduct::Input;
  const Tensor& a = call.inputs[kInput];
  const Tensor& b = call.inputs[kWeights];
  Tensor b_zero_point = OptionalInput(call, kWeightZeroPoint);
  if (op.matmul.transpose_b && b_zero_point.rank() > 1) {
    Shape transposed = b_zero_point.shape();
    std::swap(transposed.back(), transposed[transposed.size() - 2]);
    b_zero_point = b_zero_point.Reshaped(transposed);
  }
  // A vector's parameters have one element, so its axis goes unused.
  const auto x = Centred(a, OptionalInput(call, kInputZeroPoint), a.rank() - 2);
  const auto w = Centred(b, b_zero_point, b.rank() - (op.matmul.transpose_b ? 2 : 1));
  SENNIT_ASSIGN_OR_RETURN(const auto sums, ExactSums("MatMul", op.matmul, call, x, w));

  // The output, with the axes that a vector operand drops.
  Shape matrices = call.outputs[0].shape();
  if (b.rank() == 1) matrices.push_back(1);
  if (a.rank() == 1) matrices.insert(matrices.end() - 1, 1);
  StoreProduct(op, call, sums, matrices, matrices.size() - 1);
  return absl::OkStatus();
}

absl::Status RunQuantisedAdd(const ops::QuantisedAdd& op, const Call& call) {
  using enum ops::QuantisedAdd::Input;
  const Tensor& output = call.outputs[0];
  const auto number = [&](size_t input) { return ToVector<float>(call.inputs[input])[0]; };
  const auto reals = [&](size_t input, float scale, float zero_point) {
    Floats elements = BroadcastTo<float>(call.inputs[input], output.shape());
    for (float& element : elements) element = (element - zero_point) * scale;
    return elements;
  };
  const Floats a = reals(kA, number(kAScale), number(kAZeroPoint));
  const Floats b = reals(kB, number(kBScale), number(kBZeroPoint));
  const float scale = number(kOutputScale);
  const auto zero_point = static_cast<int64_t>(number(kOutputZeroPoint));
  const ops::IntegerRange range = op.bounds.For(output.type());
  Ints y(a.size());
  for (size_t i = 0; i < y.size(); ++i) y[i] = range.Quantise((a[i] + b[i]) / scale, zero_point);
  Store(y, output);
  return absl::OkStatus();
}

}  // namespace

void AddQuantisedArithmetic(Implementations& implementations) {
  AddEach(implementations, {"ConvInteger", ops::kQuantisedConv}, RunQuantisedConv);
  AddEach(implementations, {"MatMulInteger", ops::kQuantisedMatMul}, RunQuantisedMatMul);
  implementations.Add(ops::kQuantisedAdd, RunQuantisedAdd);
}

}  // namespace sennit::reference
