#include "graph/builder/parameter.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "graph/io/npy.h"

namespace sennit::builder {
namespace {

// Steele, Lea and Flood's SplitMix64. The standard library's distributions vary between vendors.
uint64_t NextSplitMix(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

void FillRandom(uint64_t seed, const Parameter& parameter, std::span<float> elements) {
  for (float& element : elements) {
    // Exact, in [-1, 1). The explicit fma rounds once whether or not the machine fuses.
    const float unit = static_cast<float>(NextSplitMix(seed) >> 40) * 0x1p-23F - 1;
    element = std::fma(unit, parameter.spread, parameter.centre);
  }
}

absl::StatusOr<Tensor> ConvertParameter(const Tensor& given, const Shape& shape) {
  if (!kFloatTypes.contains(given.type())) {
    return Invalid("expected floats, got %s", ToString(given.type()));
  }
  if (given.shape() != shape) {
    return Invalid("expected shape %s, got %s", ToString(shape), ToString(given.shape()));
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DataType::kFloat32, shape));
  ConvertElements(given, tensor);
  return tensor;
}

absl::StatusOr<Tensor> LoadParameter(const Weights& weights, const Parameter& parameter) {
  if (const auto* given = std::get_if<Tensor>(&weights)) {
    return ConvertParameter(*given, parameter.shape);
  }
  if (const auto* file = std::get_if<Npy>(&weights)) {
    SENNIT_ASSIGN_OR_RETURN(const Tensor given, ReadNpy(file->path));
    absl::StatusOr<Tensor> tensor = ConvertParameter(given, parameter.shape);
    if (!tensor.ok()) return WithContext(tensor.status(), file->path.string());
    return tensor;
  }
  const auto* random = std::get_if<Random>(&weights);
  if (random == nullptr && !parameter.optional) {
    return Invalid("expected Npy(path), Random(seed) or a tensor of shape %s, got nothing",
                   ToString(parameter.shape));
  }
  SENNIT_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DataType::kFloat32, parameter.shape));
  if (random != nullptr) {
    FillRandom(random->seed, parameter, tensor.elements<float>());
  } else {
    std::ranges::fill(tensor.elements<float>(), parameter.centre);
  }
  return tensor;
}

}  // namespace

float SpreadOfWeights(int64_t fan_in) {
  return std::sqrt(6 / static_cast<float>(std::max<int64_t>(fan_in, 1)));
}

absl::Status CheckPositiveOption(std::string_view option, int64_t value) {
  if (value > 0 && value <= INT32_MAX) return absl::OkStatus();
  return Invalid("expected %s from 1 to %d, got %d", option, INT32_MAX, value);
}

absl::StatusOr<int64_t> ImageChannels(const Stream& stream, ValueId image) {
  if (stream.writer().info(image).type != DataType::kFloat32) {
    return Invalid("expected FP32 images; put Vision(\"Normalise\") before this layer");
  }
  SENNIT_ASSIGN_OR_RETURN(const Shape shape, stream.RowShape(image));
  if (shape.size() != 3) {
    return Invalid("expected [channels,height,width] after the batch axis, got %s",
                   ToString(shape));
  }
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("input channels", shape[0]));
  return shape[0];
}

absl::StatusOr<ValueId> AddParameter(Stream& stream, const Weights& weights,
                                     const Parameter& parameter) {
  absl::StatusOr<Tensor> tensor = LoadParameter(weights, parameter);
  if (!tensor.ok()) return WithContext(tensor.status(), parameter.role);
  return stream.AddConstant(parameter.role, *std::move(tensor));
}

}  // namespace sennit::builder
