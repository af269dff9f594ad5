// Describes LeNet with the layer-stream builder and adds it to a model repository.
//
//   lenet examples/lenet build/models
#include <sennit/builder.h>

#include <filesystem>
#include <iostream>
#include <string>

namespace {

namespace fs = std::filesystem;
using namespace sennit::builder;

// Takes [batch, 1, 28, 28] images with values from 0 to 1, light on dark.
Network LeNet(const fs::path& folder) {
  const auto weight = [&](const std::string& layer) {
    return Npy(folder / (layer + "_weight.npy"));
  };
  const auto bias = [&](const std::string& layer) { return Npy(folder / (layer + "_bias.npy")); };

  Network net;
  // clang-format off
  net << Input("image", {1, 28, 28})
      << Convolution({.channels = 20, .kernel = 5, .weights = weight("conv1"),
                      .bias = bias("conv1")})
      << Pooling({.kind = Pool::kMax, .kernel = 2})
      << Convolution({.channels = 50, .kernel = 5, .weights = weight("conv2"),
                      .bias = bias("conv2")})
      << Pooling({.kind = Pool::kMax, .kernel = 2})
      << FullyConnected({.channels = 500, .weights = weight("fc1"), .bias = bias("fc1")})
      << Relu()
      << FullyConnected({.channels = 10, .weights = weight("fc2"), .bias = bias("fc2")})
      << Softmax()
      << Output("probabilities");
  // clang-format on
  return net;
}

absl::Status AddToRepository(const fs::path& example, const fs::path& repository) {
  const fs::path entry = repository / "lenet";
  try {
    fs::create_directories(entry / "1");
    fs::copy_file(example / "labels.txt", entry / "labels.txt",
                  fs::copy_options::overwrite_existing);
  } catch (const fs::filesystem_error& error) {
    return absl::UnknownError(error.what());
  }
  return LeNet(example / "weights").Save(entry / "1" / "model.onnx");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: lenet EXAMPLE_FOLDER MODEL_REPOSITORY\n";
    return 2;
  }
  const absl::Status status = AddToRepository(argv[1], argv[2]);
  if (!status.ok()) std::cerr << "lenet: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
