// A value near a tie must round as it does elsewhere, so these compute in the model's own types.
#include "graph/ops/quantisation.h"

#include <algorithm>

#include "compute/reference/families.h"
#include "compute/reference/indexing.h"
#include "graph/ops/axes.h"

namespace sennit::reference {
namespace {

using ops::LinearQuantisation;

// The scale or zero point of each element of input 0. An omitted one is 0.
template <typename T>
std::vector<T> ParameterPerElement(const LinearQuantisation& op, const Call& call, size_t input) {
  const Shape& shape = call.inputs[0].shape();
  if (!call.has(input)) return std::vector<T>(ElementCount(shape));
  const Tensor& parameter = call.inputs[input];
  const std::vector<T> numbers = ToVector<T>(parameter);
  if (numbers.size() == 1) return std::vector<T>(ElementCount(shape), numbers[0]);
  const size_t axis = ops::AxisIndex(op.axis, shape.size());
  if (op.block_size == 0) {
    Shape along_axis(shape.size(), 1);
    along_axis[axis] = shape[axis];
    return BroadcastTo<T>(parameter.Reshaped(along_axis), shape);
  }
  std::vector<Ints> coordinates;
  for (const int64_t extent : shape) coordinates.push_back(Sequence(extent));
  for (int64_t& coordinate : coordinates[axis]) coordinate /= op.block_size;
  return Take(numbers, GridOffsets(parameter.shape(), coordinates));
}

void RoundToPrecision(DataType type, std::vector<double>& numbers) {
  for (double& number : numbers) {
    const auto single = static_cast<float>(number);
    if (type == DataType::kFloat32) number = single;
    if (type == DataType::kFloat16) number = static_cast<float>(Float16(single));
    if (type == DataType::kBfloat16) number = static_cast<float>(Bfloat16(single));
  }
}

absl::Status RunQuantize(const ops::Quantize& op, const Call& call) {
  const DataType precision = op.precision.value_or(call.inputs[LinearQuantisation::kScale].type());
  std::vector<double> steps = ToVector<double>(call.inputs[0]);
  std::vector<double> scale = ParameterPerElement<double>(op, call, LinearQuantisation::kScale);
  RoundToPrecision(precision, steps);
  RoundToPrecision(precision, scale);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] /= scale[i];
  RoundToPrecision(precision, steps);

  const auto range = ops::IntegerRange::Of(call.outputs[0].type());
  Ints y = ParameterPerElement<int64_t>(op, call, LinearQuantisation::kZeroPoint);
  for (size_t i = 0; i < y.size(); ++i) y[i] = range.Quantise(steps[i], y[i]);
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunDequantize(const ops::Dequantize& op, const Call& call) {
  const Ints x = ToVector<int64_t>(call.inputs[0]);
  const Ints zero_point = ParameterPerElement<int64_t>(op, call, LinearQuantisation::kZeroPoint);
  Floats y = ParameterPerElement<float>(op, call, LinearQuantisation::kScale);
  for (size_t i = 0; i < y.size(); ++i) y[i] *= static_cast<float>(x[i] - zero_point[i]);
  Store(y, call.outputs[0]);
  return absl::OkStatus();
}

absl::Status RunDynamicQuantize(const ops::DynamicQuantize& /*op*/, const Call& call) {
  const std::span<const float> x = call.inputs[0].elements<float>();
  float least = 0;
  float greatest = 0;
  for (const float element : x) {
    least = std::min(least, element);
    greatest = std::max(greatest, element);
  }
  const auto range = ops::IntegerRange::Of(DataType::kUint8);
  const float scale = least == greatest ? 1 : (greatest - least) / static_cast<float>(range.high);
  const int64_t zero_point = range.Quantise(-least / scale, 0);
  Ints y(x.size());
  for (size_t i = 0; i < y.size(); ++i) y[i] = range.Quantise(x[i] / scale, zero_point);
  Store(y, call.outputs[0]);
  Store(Floats{scale}, call.outputs[1]);
  Store(Ints{zero_point}, call.outputs[2]);
  return absl::OkStatus();
}

}  // namespace

void AddQuantisation(Implementations& implementations) {
  implementations.Add("QuantizeLinear", RunQuantize);
  implementations.Add("DequantizeLinear", RunDequantize);
  implementations.Add("DynamicQuantizeLinear", RunDynamicQuantize);
}

}  // namespace sennit::reference
