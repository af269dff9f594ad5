// AlexNet (Krizhevsky, Sutskever and Hinton, 2012), with random weights.
//
//   alexnet model.onnx
#include <sennit/builder.h>

#include <cstdint>
#include <iostream>

namespace {

using namespace sennit::builder;

Network AlexNet() {
  uint64_t seed = 0;
  // The original ran on two GPUs, which is why some of its layers have two groups.
  const auto convolution = [&](ConvolutionOptions options) {
    options.weights = Random(++seed);
    options.bias = Random(++seed);
    return Convolution(options) << Relu();
  };
  const auto dense = [&](int64_t channels) {
    return FullyConnected(
        {.channels = channels, .weights = Random(++seed), .bias = Random(++seed)});
  };
  const Layer normalise = LocalResponseNormalisation({.size = 5, .alpha = 1e-4F, .beta = 0.75F});
  const Layer pool = Pooling({.kernel = 3, .stride = 2});

  Network net;
  // clang-format off
  net << Input("image", {3, 227, 227})
      << convolution({.channels = 96, .kernel = 11, .stride = 4}) << normalise << pool
      << convolution({.channels = 256, .kernel = 5, .padding = 2, .groups = 2}) << normalise << pool
      << convolution({.channels = 384, .kernel = 3, .padding = 1})
      << convolution({.channels = 384, .kernel = 3, .padding = 1, .groups = 2})
      << convolution({.channels = 256, .kernel = 3, .padding = 1, .groups = 2}) << pool
      << dense(4096) << Relu()
      << dense(4096) << Relu()
      << dense(1000) << Output("logits")
      << Softmax() << Output("probabilities");
  // clang-format on
  return net;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: alexnet FILE\n";
    return 2;
  }
  const absl::Status status = AlexNet().Save(argv[1]);
  if (!status.ok()) std::cerr << "alexnet: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
