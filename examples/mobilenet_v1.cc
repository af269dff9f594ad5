// MobileNetV1 (Howard and others, 2017), with random weights.
//
//   mobilenet_v1 model.onnx
#include <sennit/builder.h>

#include <cstdint>
#include <iostream>
#include <string>

namespace {

using namespace sennit::builder;

struct Block {
  int64_t channels;
  int64_t stride;
};

constexpr Block kBlocks[] = {{64, 1},  {128, 2}, {128, 1}, {256, 2}, {256, 1},  {512, 2}, {512, 1},
                             {512, 1}, {512, 1}, {512, 1}, {512, 1}, {1024, 2}, {1024, 1}};

Network MobileNetV1() {
  uint64_t seed = 0;
  const auto random = [&] { return Random(++seed); };
  const auto normalise_and_clip = [&] {
    return BatchNormalisation(
               {.mean = random(), .variance = random(), .scale = random(), .bias = random()})
           << Clip(0, 6);
  };

  Network net;
  // clang-format off
  net << Input("image", {3, 224, 224})
      << Convolution({.channels = 32, .kernel = 3, .stride = 2, .padding = 1, .weights = random()})
      << normalise_and_clip();
  for (int number = 1; const auto& [channels, stride] : kBlocks) {
    const Layer separable =
        Depthwise({.kernel = 3, .stride = stride, .padding = 1, .weights = random()})
        << normalise_and_clip()
        << Convolution({.channels = channels, .weights = random()})
        << normalise_and_clip();
    net << separable.Named("block" + std::to_string(number++));
  }
  net << GlobalPooling(Pool::kAverage)
      << FullyConnected({.channels = 1000, .weights = random(), .bias = random()})
      << Output("logits")
      << Softmax() << Output("probabilities");
  // clang-format on
  return net;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: mobilenet_v1 FILE\n";
    return 2;
  }
  const absl::Status status = MobileNetV1().Save(argv[1]);
  if (!status.ok()) std::cerr << "mobilenet_v1: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
