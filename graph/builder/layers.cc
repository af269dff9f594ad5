#include "graph/builder/layers.h"

#include <algorithm>
#include <utility>

#include "graph/builder/parameter.h"
#include "graph/builder/stream.h"

namespace sennit::builder {
namespace {

using Emitted = absl::StatusOr<ValueId>;

// A layer that is one node with one input.
Layer OperatorLayer(std::string kind, std::string op_type, Attributes attributes = {}) {
  return Stream::MakeUnary(std::move(kind),
                           [op_type = std::move(op_type), attributes = std::move(attributes)](
                               Stream& stream, ValueId input) -> Emitted {
                             return stream.AddNode(op_type, {input}, attributes);
                           });
}

Attributes WindowAttributes(Size kernel, Size stride, const Padding& padding) {
  return {{"kernel_shape", Ints{kernel.height, kernel.width}},
          {"strides", Ints{stride.height, stride.width}},
          {"pads", Ints{padding.before.height, padding.before.width, padding.after.height,
                        padding.after.width}}};
}

// The inputs of a Conv, ConvTranspose or Gemm node.
absl::StatusOr<std::vector<ValueId>> WeightedInputs(Stream& stream, ValueId input,
                                                    const Weights& weights, const Shape& shape,
                                                    const Weights& bias, int64_t channels) {
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const float spread = SpreadOfWeights(ElementCount(shape) / channels);
  std::vector<ValueId> inputs = {input};
  SENNIT_ASSIGN_OR_RETURN(
      inputs.emplace_back(),
      AddParameter(stream, weights, {.role = "weights", .shape = shape, .spread = spread}));
  if (!std::holds_alternative<std::monostate>(bias)) {
    SENNIT_ASSIGN_OR_RETURN(inputs.emplace_back(),
                            AddParameter(stream, bias, {.role = "bias", .shape = {channels}}));
  }
  return inputs;
}

Emitted EmitConvolution(Stream& stream, ValueId input, std::string_view op_type,
                        const ConvolutionOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const int64_t input_channels, ImageChannels(stream, input));
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("channels", options.channels));
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("groups", options.groups));
  if (input_channels % options.groups != 0 || options.channels % options.groups != 0) {
    return Invalid("%d groups do not divide %d input and %d output channels", options.groups,
                   input_channels, options.channels);
  }
  Shape shape = {options.channels, input_channels, options.kernel.height, options.kernel.width};
  if (op_type == "ConvTranspose") std::swap(shape[0], shape[1]);
  shape[1] /= options.groups;
  SENNIT_ASSIGN_OR_RETURN(
      std::vector<ValueId> inputs,
      WeightedInputs(stream, input, options.weights, shape, options.bias, options.channels));

  Attributes attributes = WindowAttributes(options.kernel, options.stride, options.padding);
  attributes["dilations"] = Ints{options.dilation.height, options.dilation.width};
  attributes["group"] = options.groups;
  return stream.AddNode(op_type, std::move(inputs), std::move(attributes));
}

Emitted EmitDepthwise(Stream& stream, ValueId input, const DepthwiseOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const int64_t channels, ImageChannels(stream, input));
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("multiplier", options.multiplier));
  return EmitConvolution(stream, input, "Conv",
                         {.channels = channels * options.multiplier,
                          .kernel = options.kernel,
                          .stride = options.stride,
                          .padding = options.padding,
                          .dilation = options.dilation,
                          .groups = channels,
                          .weights = options.weights,
                          .bias = options.bias});
}

Emitted EmitFullyConnected(Stream& stream, ValueId input, const FullyConnectedOptions& options) {
  SENNIT_RETURN_IF_ERROR(CheckPositiveOption("channels", options.channels));
  SENNIT_ASSIGN_OR_RETURN(const Shape row, stream.RowShape(input));
  if (row.size() != 1) input = stream.AddNode("Flatten", {input}, {}, "flatten");
  SENNIT_ASSIGN_OR_RETURN(
      std::vector<ValueId> inputs,
      WeightedInputs(stream, input, options.weights, {options.channels, ElementCount(row)},
                     options.bias, options.channels));
  return stream.AddNode("Gemm", std::move(inputs), {{"transB", int64_t{1}}});
}

Emitted EmitBatchNormalisation(Stream& stream, ValueId input,
                               const BatchNormalisationOptions& options) {
  SENNIT_ASSIGN_OR_RETURN(const Shape row, stream.RowShape(input));
  if (row.empty()) return Invalid("expected a channel axis after the batch axis, got none");
  const Shape shape = {row[0]};
  const std::initializer_list<std::pair<const Weights&, Parameter>> parameters = {
      {options.scale, {.role = "scale", .shape = shape, .centre = 1, .optional = true}},
      {options.bias, {.role = "bias", .shape = shape, .optional = true}},
      {options.mean, {.role = "mean", .shape = shape}},
      {options.variance, {.role = "variance", .shape = shape, .centre = 1}}};
  std::vector<ValueId> inputs = {input};
  for (const auto& [weights, parameter] : parameters) {
    SENNIT_ASSIGN_OR_RETURN(inputs.emplace_back(), AddParameter(stream, weights, parameter));
  }
  return stream.AddNode("BatchNormalization", std::move(inputs), {{"epsilon", options.epsilon}});
}

// The batch symbol hides a wrong element count from the operator's own rule, so it is checked here.
Emitted EmitReshape(Stream& stream, ValueId input, const Shape& requested) {
  SENNIT_ASSIGN_OR_RETURN(const Shape row, stream.RowShape(input));
  Shape shape = requested;
  const auto free_extent = std::ranges::find(shape, -1);
  if (free_extent != shape.end()) *free_extent = 1;
  const bool valid = CheckShape(shape).ok() && ElementCount(shape) > 0;
  if (valid && free_extent != shape.end()) *free_extent = ElementCount(row) / ElementCount(shape);
  if (!valid || ElementCount(shape) != ElementCount(row)) {
    return Invalid("cannot reshape rows of %s to %s", ToString(row), ToString(requested));
  }
  Ints extents = {0};  // Copies the batch axis.
  for (const int64_t extent : shape) extents.push_back(extent);
  return stream.AddNode("Reshape", {input, stream.AddConstant("shape", Tensor::Vector(extents))});
}

}  // namespace

Layer Input(std::string name, Shape shape) {
  return Stream::MakeLayer("Input",
                           [name = std::move(name), shape = std::move(shape)](Stream& stream) {
                             SENNIT_RETURN_IF_ERROR(CheckShape(shape));
                             return stream.AddInput(name, DataType::kFloat32, ToDims(shape));
                           });
}

Layer Output(std::string name) {
  return Stream::MakeLayer("Output", [name = std::move(name)](Stream& stream) -> absl::Status {
    SENNIT_ASSIGN_OR_RETURN(const ValueId value, stream.Current());
    return stream.AddOutput(name, value);
  });
}

Layer Convolution(ConvolutionOptions options) {
  return Stream::MakeUnary("Convolution",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitConvolution(stream, input, "Conv", options);
                           });
}

Layer Deconvolution(ConvolutionOptions options) {
  return Stream::MakeUnary("Deconvolution",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitConvolution(stream, input, "ConvTranspose", options);
                           });
}

Layer Depthwise(DepthwiseOptions options) {
  return Stream::MakeUnary("Depthwise",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitDepthwise(stream, input, options);
                           });
}

Layer Pooling(PoolingOptions options) {
  return OperatorLayer("Pooling", options.kind == Pool::kMax ? "MaxPool" : "AveragePool",
                       WindowAttributes(options.kernel, options.stride, options.padding));
}

Layer GlobalPooling(Pool kind) {
  return OperatorLayer("GlobalPooling", kind == Pool::kMax ? "GlobalMaxPool" : "GlobalAveragePool");
}

Layer FullyConnected(FullyConnectedOptions options) {
  return Stream::MakeUnary("FullyConnected",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitFullyConnected(stream, input, options);
                           });
}

Layer Relu() { return OperatorLayer("Relu", "Relu"); }
Layer LeakyRelu(float slope) { return OperatorLayer("LeakyRelu", "LeakyRelu", {{"alpha", slope}}); }
Layer Sigmoid() { return OperatorLayer("Sigmoid", "Sigmoid"); }
Layer Tanh() { return OperatorLayer("Tanh", "Tanh"); }
Layer Softmax(int64_t axis) { return OperatorLayer("Softmax", "Softmax", {{"axis", axis}}); }

Layer Clip(float min, float max) {
  return Stream::MakeUnary("Clip", [min, max](Stream& stream, ValueId input) -> Emitted {
    return stream.AddNode("Clip", {input, stream.AddConstant("min", Tensor::Scalar(min)),
                                   stream.AddConstant("max", Tensor::Scalar(max))});
  });
}

Layer BatchNormalisation(BatchNormalisationOptions options) {
  return Stream::MakeUnary("BatchNormalisation",
                           [options = std::move(options)](Stream& stream, ValueId input) {
                             return EmitBatchNormalisation(stream, input, options);
                           });
}

Layer LocalResponseNormalisation(LocalResponseOptions options) {
  return OperatorLayer("LocalResponseNormalisation", "LRN",
                       {{"size", options.size},
                        {"alpha", options.alpha},
                        {"beta", options.beta},
                        {"bias", options.bias}});
}

Layer Reshape(const Shape& shape) {
  return Stream::MakeUnary("Reshape", [shape](Stream& stream, ValueId input) {
    return EmitReshape(stream, input, shape);
  });
}

Layer Split(std::vector<int64_t> sizes, int64_t axis) {
  return Stream::MakeLayer("Split", [sizes = std::move(sizes), axis](Stream& stream) {
    SENNIT_ASSIGN_OR_RETURN(const ValueId input, stream.Current());
    if (sizes.size() < 2) return Invalid("expected at least 2 sizes, got %d", sizes.size());
    const ValueId constant = stream.AddConstant("sizes", Tensor::Vector(sizes));
    stream.set_current(
        stream.AddNodeOfParts("Split", {input, constant}, {{"axis", axis}}, sizes.size()));
    return absl::OkStatus();
  });
}

Layer Concat(std::vector<Layer> branches, int64_t axis) {
  return Stream::MakeLayer("Concat", [branches = std::move(branches), axis](Stream& stream) {
    SENNIT_ASSIGN_OR_RETURN(std::vector<ValueId> results, stream.AppendBranches(branches));
    stream.set_current({stream.AddNode("Concat", std::move(results), {{"axis", axis}})});
    return absl::OkStatus();
  });
}

Layer Add(std::vector<Layer> branches) {
  return Stream::MakeLayer("Add", [branches = std::move(branches)](Stream& stream) {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<ValueId> results, stream.AppendBranches(branches));
    ValueId sum = results.front();
    for (size_t i = 1; i < results.size(); ++i) {
      const bool last = i + 1 == results.size();
      sum = stream.AddNode("Add", {sum, results[i]}, {}, last ? "" : std::to_string(i));
    }
    stream.set_current({sum});
    return absl::OkStatus();
  });
}

}  // namespace sennit::builder
