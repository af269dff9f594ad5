// A network with random weights that uses every layer of the builder, but for those of vision.
//
//   every_layer model.onnx
#include <sennit/builder.h>

#include <cstdint>
#include <iostream>

namespace {

using namespace sennit::builder;

// A MobileNet block: layers compose into a value that can be named and reused.
Layer InvertedResidual(int64_t channels, uint64_t seed) {
  const Layer expand = Convolution({.channels = 4 * channels, .weights = Random(seed)});
  const Layer filter = Depthwise({.kernel = 3, .padding = 1, .weights = Random(seed + 1)});
  const Layer project = Convolution({.channels = channels, .weights = Random(seed + 2)});
  return Add({expand << Clip(0, 6) << filter << Clip(0, 6) << project, Identity()});
}

Network EveryLayer() {
  Network net;
  // clang-format off
  net << Input("image", {3, 32, 32})
      << Convolution({.channels = 16, .kernel = 3, .padding = 1, .weights = Random(1)})
      << BatchNormalisation({.mean = Random(2), .variance = Random(3), .scale = Random(4)})
      << Relu()
      << LocalResponseNormalisation({.size = 3, .alpha = 0.1F})
      << Pooling({.kernel = 3, .stride = 2})
      << InvertedResidual(16, 10).Named("block")
      << Split({4, 12})
      << Concat({Sigmoid(), LeakyRelu(0.1F) << Tanh()})
      << Deconvolution({.channels = 8, .kernel = 2, .stride = 2, .weights = Random(5)})
      << Pooling({.kind = Pool::kAverage, .kernel = 3, .padding = 1})
      << LocallyConnected({.channels = 8, .kernel = {3, 2}, .stride = 4, .padding = {1, 0},
                           .weights = Random(8), .bias = Random(9)})
      << Output("features")
      << Target::kCpu
      << Concat({GlobalPooling(Pool::kMax), GlobalPooling(Pool::kAverage)})
      << Reshape({-1})
      << FullyConnected({.channels = 10, .weights = Random(6), .bias = Random(7)})
      << Softmax();
  // clang-format on
  return net;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: every_layer FILE\n";
    return 2;
  }
  const absl::Status status = EveryLayer().Save(argv[1]);
  if (!status.ok()) std::cerr << "every_layer: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
