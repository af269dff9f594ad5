#include "graph/ops/vision/filter.h"

#include <cmath>
#include <numeric>

#include "graph/ops/axes.h"
#include "graph/ops/vision/families.h"
#include "graph/ops/vision/float_attributes.h"

namespace sennit::vision {
namespace {

int64_t ReadWindowSize(AttributeReader& attributes) {
  const int64_t size = ReadInt(attributes, "size", 1, kMaxWindow, 3);
  if (size % 2 == 0) attributes.Fail(Invalid("expected an odd 'size', got %d", size));
  return size;
}

// In 256ths, before their common factor is taken out. The running total is what is rounded, so
// errors do not add up.
Taps SampleGaussian(int64_t size, double sigma) {
  constexpr double kWhole = 256;
  const int64_t radius = size / 2;
  const auto bell = [&](int64_t i) {
    return std::exp(-0.5 * std::pow(static_cast<double>(i - radius) / sigma, 2));
  };
  double total = 0;
  for (int64_t i = 0; i < size; ++i) total += bell(i);
  Ints shares(size);
  double exact = 0;
  int64_t given = 0;
  for (int64_t i = 0; i < radius; ++i) {
    exact += kWhole * bell(i) / total;
    shares[i] = shares[size - 1 - i] = std::llrint(exact) - given;
    given += shares[i];
  }
  shares[radius] = static_cast<int64_t>(kWhole) - (2 * given);
  int64_t factor = 0;
  for (const int64_t share : shares) factor = std::gcd(factor, share);
  for (int64_t& share : shares) share /= factor;
  return {shares.begin(), shares.end()};
}

Taps ReadGaussian(AttributeReader& attributes, int64_t size) {
  const auto sigma = ReadFloat(attributes, "sigma", 0);
  if (!std::isfinite(sigma) || sigma < 0) {
    attributes.Fail(Invalid("expected a finite 'sigma' of 0 or more, got %g", sigma));
    return {};
  }
  if (sigma > 0) return SampleGaussian(size, sigma);
  // What OpenCV uses when it is given no sigma.
  if (size == 3) return {1, 2, 1};
  if (size == 5) return {1, 4, 6, 4, 1};
  if (size == 7) return {2, 7, 14, 18, 14, 7, 2};
  if (size == 9) return {4, 13, 30, 51, 60, 51, 30, 13, 4};
  return SampleGaussian(size, (0.15 * static_cast<double>(size)) + 0.35);
}

absl::Status CheckWindow(const ShapeContext& context, size_t input, size_t rank,
                         std::string_view name) {
  const auto fits = [](Dim dim) {
    return !dim.is_number() || (dim.number() >= 1 && dim.number() <= kMaxWindow);
  };
  if (context.rank(input) == rank && std::ranges::all_of(context.dims(input), fits)) {
    return absl::OkStatus();
  }
  return Invalid("expected %s of rank %d with extents from 1 to %d, got %s", name, rank, kMaxWindow,
                 ToString(context.dims(input)));
}

absl::Status KeepImageShape(ShapeContext& context) {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  context.SetDims(0, context.dims(0));
  return absl::OkStatus();
}

}  // namespace

int32_t BlurDivisor(std::span<const float> taps) {
  const auto sum = static_cast<int32_t>(std::accumulate(taps.begin(), taps.end(), 0.0F));
  return sum * sum;
}

Blur::Blur(Kind kind, AttributeReader& attributes) : border(Border::Read(attributes)) {
  const int64_t size = ReadWindowSize(attributes);
  taps = kind == Kind::kBox ? Taps(size, 1) : ReadGaussian(attributes, size);
}

absl::Status Blur::InferShapes(ShapeContext& context) const { return KeepImageShape(context); }

double Blur::Flops(const ShapeContext& context) const {
  return 4 * static_cast<double>(taps.size()) * ops::Volume(context.dims(0));
}

absl::Status GaussianPyramid::InferShapes(ShapeContext& context) const {
  SENNIT_RETURN_IF_ERROR(CheckImage(context, 0));
  if (context.output_count() > kMaxLevels) {
    return Invalid("expected at most %d levels, got %d outputs", kMaxLevels,
                   context.output_count());
  }
  Dims dims = context.dims(0);
  for (size_t level = 0; level < context.output_count(); ++level) {
    for (const ImageAxis axis : {kHeight, kWidth}) dims[axis] = (dims[axis] + 1) / 2;
    context.SetDims(level, dims);
  }
  return absl::OkStatus();
}

double GaussianPyramid::Flops(const ShapeContext& context) const {
  return 4 * kTaps.size() * Operator::Flops(context);
}

RankFilter::RankFilter(Function function, AttributeReader& attributes)
    : function(function), border(Border::Read(attributes)), size(ReadWindowSize(attributes)) {}

RankFilter::RankFilter(AttributeReader& attributes)
    : function(attributes.Choice<Function>("function", {{"median", Function::kMedian},
                                                        {"minimum", Function::kMinimum},
                                                        {"maximum", Function::kMaximum}})),
      border(Border::Read(attributes)) {}

absl::Status RankFilter::InferShapes(ShapeContext& context) const {
  if (context.has(kMask)) SENNIT_RETURN_IF_ERROR(CheckWindow(context, kMask, 2, "a mask"));
  return KeepImageShape(context);
}

double RankFilter::Flops(const ShapeContext& context) const {
  // A median takes a pass over the window for each bit. A square's extremes are separable.
  const bool median = function == Function::kMedian;
  const double window = context.has(kMask) ? ops::Volume(context.dims(kMask))
                                           : static_cast<double>(size * (median ? size : 2));
  return (median ? 8 : 1) * window * ops::Volume(context.dims(kImage));
}

Convolve::Convolve(Kind kind, AttributeReader& attributes)
    : kind(kind),
      border(Border::Read(attributes)),
      type(attributes.Choice<DataType>(
          "type", {{"uint8", DataType::kUint8}, {"int16", DataType::kInt16}})) {}

absl::Status Convolve::InferShapes(ShapeContext& context) const {
  for (size_t input = kCoefficients; input < context.input_count(); ++input) {
    SENNIT_RETURN_IF_ERROR(
        CheckWindow(context, input, kind == Kind::kWhole ? 2 : 1, "coefficients"));
  }
  return KeepImageShape(context);
}

double Convolve::Flops(const ShapeContext& context) const {
  const double across = kind == Kind::kSeparable ? ops::Volume(context.dims(kHorizontal)) : 0;
  return 2 * (ops::Volume(context.dims(kCoefficients)) + across) *
         ops::Volume(context.dims(kImage));
}

void AddFilterSchemas(ops::Schemas& schemas) {
  using enum RankFilter::Function;
  const auto add = [&](std::string_view name, auto create,
                       const std::vector<Operand>& inputs = {kByteImage},
                       Operand output = kByteImage) {
    schemas.push_back({.name = name, .inputs = inputs, .outputs = {output}, .create = create});
  };
  constexpr Operand kWeights = Of(DataType::kFloat32);
  constexpr Operand kSums = Of({DataType::kUint8, DataType::kInt16});
  add("ai.sennit.vision.Box", Create<Blur, Blur::Kind::kBox>);
  add("ai.sennit.vision.Gaussian", Create<Blur, Blur::Kind::kGaussian>);
  add("ai.sennit.vision.GaussianPyramid", Create<GaussianPyramid>, {kByteImage},
      Variadic(kByteImage));
  add("ai.sennit.vision.Median", Create<RankFilter, kMedian>);
  add("ai.sennit.vision.Erode", Create<RankFilter, kMinimum>);
  add("ai.sennit.vision.Dilate", Create<RankFilter, kMaximum>);
  add("ai.sennit.vision.NonLinearFilter", Create<RankFilter>, {kByteImage, Of(DataType::kUint8)});
  add("ai.sennit.vision.Convolve", Create<Convolve, Convolve::Kind::kWhole>, {kByteImage, kWeights},
      kSums);
  add("ai.sennit.vision.ConvolveSeparable", Create<Convolve, Convolve::Kind::kSeparable>,
      {kByteImage, kWeights, kWeights}, kSums);
}

}  // namespace sennit::vision
