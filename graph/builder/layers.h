// The builder's layers. Tensors are FP32 and images are [batch, channels, height, width]. Axis
// numbers count the batch axis, and negative ones count from the end. Weights have the layouts of
// ONNX and PyTorch; `weights` must be given and `bias` may be.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/builder/layer.h"
#include "graph/builder/weights.h"

namespace sennit::builder {

// `3`, or `{height, width}`.
struct Size {
  Size(int64_t both) : height(both), width(both) {}  // NOLINT(*-explicit-*)
  Size(int64_t rows, int64_t columns) : height(rows), width(columns) {}
  int64_t height;
  int64_t width;
};

// `1`, `{height, width}` for both sides of each axis, or `{{top, left}, {bottom, right}}`.
struct Padding {
  Padding(int64_t all) : before(all), after(all) {}  // NOLINT(*-explicit-*)
  Padding(int64_t rows, int64_t columns) : before(rows, columns), after(rows, columns) {}
  Padding(Size top_left, Size bottom_right) : before(top_left), after(bottom_right) {}
  Size before;
  Size after;
};

// Starts the stream from a model input. A free batch axis goes before `shape`.
Layer Input(std::string name, Shape shape);
// Makes the current tensor a model output. The stream may go on.
Layer Output(std::string name);

struct ConvolutionOptions {
  int64_t channels = 0;
  Size kernel = 1;
  Size stride = 1;
  Padding padding = 0;
  Size dilation = 1;
  int64_t groups = 1;
  Weights weights;
  Weights bias;  // [channels]
};
// Weights are [channels, input channels / groups, height, width].
Layer Convolution(ConvolutionOptions options);
// A transposed convolution. Weights are [input channels, channels / groups, height, width].
Layer Deconvolution(ConvolutionOptions options);

struct DepthwiseOptions {
  // Output channels per input channel.
  int64_t multiplier = 1;
  Size kernel = 1;
  Size stride = 1;
  Padding padding = 0;
  Size dilation = 1;
  Weights weights;  // [input channels * multiplier, 1, height, width]
  Weights bias;     // [input channels * multiplier]
};
Layer Depthwise(DepthwiseOptions options);

struct LocallyConnectedOptions {
  int64_t channels = 0;
  Size kernel = 1;
  Size stride = 1;
  Padding padding = 0;
  Weights weights;  // [output height, output width, channels, input channels, height, width]
  Weights bias;     // [channels, output height, output width]
};
// A convolution with weights of its own at each position of the output.
Layer LocallyConnected(LocallyConnectedOptions options);

// An average leaves padding out.
enum class Pool : uint8_t { kMax, kAverage };

struct PoolingOptions {
  Pool kind = Pool::kMax;
  Size kernel = 2;
  Size stride = kernel;
  Padding padding = 0;
};
Layer Pooling(PoolingOptions options);
// Reduces each channel to 1x1.
Layer GlobalPooling(Pool kind);

struct FullyConnectedOptions {
  int64_t channels = 0;
  Weights weights;  // [channels, input elements per row]
  Weights bias;     // [channels]
};
// Flattens its input to [batch, elements] first.
Layer FullyConnected(FullyConnectedOptions options);

// Activations.
Layer Relu();
Layer LeakyRelu(float slope);
// `Clip(0, 6)` is ReLU6.
Layer Clip(float min, float max);
Layer Sigmoid();
Layer Tanh();
Layer Softmax(int64_t axis = 1);

// Each parameter is [channels]. `scale` and `bias` default to 1 and 0.
struct BatchNormalisationOptions {
  Weights mean;
  Weights variance;
  Weights scale;
  Weights bias;
  float epsilon = 1e-5F;
};
Layer BatchNormalisation(BatchNormalisationOptions options);

// x / (bias + alpha / size * (sum of squares over `size` neighbouring channels)) ^ beta.
struct LocalResponseOptions {
  int64_t size = 5;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
};
Layer LocalResponseNormalisation(LocalResponseOptions options);

// Keeps the batch axis, which `shape` leaves out. One extent may be -1, for whatever is left.
Layer Reshape(const Shape& shape);

// Cuts the tensor into parts of these sizes. A `Concat` or `Add` must follow, with a branch for
// each part.
Layer Split(std::vector<int64_t> sizes, int64_t axis = 1);

// Runs each branch on the current tensor, or on its own part after a `Split`, and merges the
// results. `Add` broadcasts.
Layer Concat(std::vector<Layer> branches, int64_t axis = 1);
Layer Add(std::vector<Layer> branches);
// The branch that does nothing, as in `Add({block, Identity()})`.
inline Layer Identity() { return {}; }

}  // namespace sennit::builder
