#include "graph/ops/convolution.h"

#include <algorithm>

#include "graph/ops/axes.h"
#include "graph/ops/families.h"

namespace sennit::ops {
namespace {

int64_t ReadGroup(AttributeReader& attributes) {
  const auto group = attributes.Get<int64_t>("group", 1);
  if (group < 1 || group > kMaxWindowValue) {
    attributes.Fail(Invalid("expected 'group' in [1, %d], got %d", kMaxWindowValue, group));
  }
  return group;
}

// Checks the weights against the input's rank and the attributes, and gives their spatial extents.
absl::StatusOr<Dims> ConvolutionKernel(const Window& window, int64_t group,
                                       const ShapeContext& context) {
  const Dims& weights = context.dims(Conv::kWeights);
  if (window.auto_pad != Window::AutoPad::kNotSet &&
      std::ranges::any_of(window.pads, [](int64_t pad) { return pad != 0; })) {
    return Invalid("expected 'auto_pad' or 'pads', got both");
  }
  SENNIT_RETURN_IF_ERROR(window.CheckRank(context.dims(Conv::kInput)));
  SENNIT_RETURN_IF_ERROR(CheckRank("weights", weights, context.rank(Conv::kInput)));
  if (weights[0].is_number() && weights[0].number() % group != 0) {
    return Invalid("expected weights whose axis 0 divides into %d groups, got shape %s", group,
                   ToString(weights));
  }
  Dims kernel(weights.begin() + 2, weights.end());
  for (size_t i = 0; i < kernel.size(); ++i) {
    if (!window.kernel_shape.empty()) {
      if (Conflict(kernel[i], window.kernel_shape[i])) {
        return Invalid("expected weights that end in 'kernel_shape' %s, got shape %s",
                       ToString(ToDims(window.kernel_shape)), ToString(weights));
      }
      kernel[i] = window.kernel_shape[i];
    }
    if (kernel[i].is_number() && (kernel[i] == 0 || kernel[i].number() > kMaxWindowValue)) {
      return Invalid("expected kernel extents in [1, %d], got weights of shape %s", kMaxWindowValue,
                     ToString(weights));
    }
  }
  return kernel;
}

absl::Status CheckInputChannels(const ShapeContext& context, Dim channels) {
  if (!Conflict(context.dims(Conv::kInput)[1], channels)) return absl::OkStatus();
  return Invalid("expected %d input channels for weights %s, got input %s", channels.number(),
                 ToString(context.dims(Conv::kWeights)), ToString(context.dims(Conv::kInput)));
}

// Each element of `swept` meets every weight of one index of the weights' axis 0.
double ConvolutionFlops(const Dims& swept, const Dims& weights) {
  return 2 * Volume(swept) * Volume(std::span(weights).subspan(1));
}

// Some exporters begin `output_shape` with the batch and the channels.
int64_t StatedOutputExtent(const ConvTranspose& op, size_t index, size_t axes) {
  return op.output_shape[op.output_shape.size() - axes + index];
}

WindowAxis TransposedAxis(const ConvTranspose& op, size_t index, size_t axes, int64_t input,
                          int64_t kernel) {
  WindowAxis axis = op.window.StatedAxis(index, kernel);
  axis.input = input;
  const int64_t unpadded = ((input - 1) * axis.stride) + axis.reach() +
                           (op.output_padding.empty() ? 0 : op.output_padding[index]);
  if (op.output_shape.empty() && !op.window.pads_to_same()) {
    axis.output = unpadded - axis.pad_begin - axis.pad_end;
    return axis;
  }
  // Padding to the same size never lengthens the output of a kernel shorter than its stride.
  axis.output = op.output_shape.empty() ? std::min(input * axis.stride, unpadded)
                                        : StatedOutputExtent(op, index, axes);
  op.window.SplitPadding(unpadded - axis.output, axis);
  return axis;
}

Dim TransposedOutput(const ConvTranspose& op, size_t index, size_t axes, Dim input, Dim kernel) {
  if (!op.output_shape.empty()) return StatedOutputExtent(op, index, axes);
  if (!kernel.is_number()) return {};
  // The output is linear in the input.
  const WindowAxis at_zero = TransposedAxis(op, index, axes, 0, kernel.number());
  const Dim scaled = input * at_zero.stride;
  return at_zero.output == 0 ? scaled : scaled + at_zero.output;
}

}  // namespace

Conv::Conv(bool fused, AttributeReader& attributes)
    : window(attributes),
      group(ReadGroup(attributes)),
      activation(fused ? Activation::Read(attributes) : Activation()) {}

absl::Status Conv::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(kInput);
  const Dims& weights = context.dims(kWeights);
  SENNIT_ASSIGN_OR_RETURN(const Dims kernel, ConvolutionKernel(window, group, context));
  SENNIT_RETURN_IF_ERROR(CheckInputChannels(context, weights[1] * group));
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, kBias, {weights[0]}));
  SENNIT_ASSIGN_OR_RETURN(Dims output, window.OutputDims(input, kernel));
  output.insert(output.begin(), {input[0], weights[0]});
  SENNIT_RETURN_IF_ERROR(CheckDims("a residual", context, kResidual, output));
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double Conv::Flops(const ShapeContext& context) const {
  return ConvolutionFlops(*context.output(0).dims, context.dims(kWeights));
}

WindowGeometry Conv::Geometry(const Shape& input, const Shape& weights) const {
  return window.Resolve(input, std::span(weights).subspan(2));
}

ConvTranspose::ConvTranspose(AttributeReader& attributes)
    : window(attributes),
      group(ReadGroup(attributes)),
      output_padding(ReadWindowList(attributes, "output_padding", 0)),
      output_shape(ReadWindowList(attributes, "output_shape", 1)) {}

absl::Status ConvTranspose::InferShapes(ShapeContext& context) const {
  const Dims& input = context.dims(Conv::kInput);
  const Dims& weights = context.dims(Conv::kWeights);
  SENNIT_ASSIGN_OR_RETURN(const Dims kernel, ConvolutionKernel(window, group, context));
  SENNIT_RETURN_IF_ERROR(CheckWindowList("output_padding", output_padding, kernel.size()));
  if (output_shape.size() != input.size()) {
    SENNIT_RETURN_IF_ERROR(CheckWindowList("output_shape", output_shape, kernel.size()));
  }
  SENNIT_RETURN_IF_ERROR(CheckInputChannels(context, weights[0]));
  Dims output = {input[0], weights[1] * group};
  SENNIT_RETURN_IF_ERROR(CheckDims("a bias", context, Conv::kBias, {output[1]}));
  for (size_t i = 0; i < kernel.size(); ++i) {
    const Dim extent = TransposedOutput(*this, i, kernel.size(), input[i + 2], kernel[i]);
    if (extent.is_number() && extent.number() < 0) {
      return Invalid("expected pads that leave some of output axis %d, got an extent of %d", i + 2,
                     extent.number());
    }
    output.push_back(extent);
  }
  context.SetDims(0, std::move(output));
  return absl::OkStatus();
}

double ConvTranspose::Flops(const ShapeContext& context) const {
  return ConvolutionFlops(context.dims(Conv::kInput), context.dims(Conv::kWeights));
}

WindowGeometry ConvTranspose::Geometry(const Shape& input, const Shape& weights) const {
  WindowGeometry geometry;
  for (size_t i = 2; i < input.size(); ++i) {
    geometry.push_back(TransposedAxis(*this, i - 2, input.size() - 2, input[i], weights[i]));
  }
  return geometry;
}

void AddConvolutionSchemas(Schemas& schemas) {
  schemas.push_back({.name = "Conv",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kData)},
                     .create = Create<Conv, false>});
  schemas.push_back({.name = kFusedConv,
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kData), Optional(kData)},
                     .create = Create<Conv, true>});
  schemas.push_back({.name = "ConvTranspose",
                     .types = kFloatTypes,
                     .inputs = {kData, kData, Optional(kData)},
                     .create = Create<ConvTranspose>});
}

}  // namespace sennit::ops
