// The layer-stream builder: describes a network in C++ and emits it as standard ONNX.
//
//   Network net;
//   net << Input("image", {1, 28, 28})
//       << Convolution({.channels = 20, .kernel = 5, .weights = Npy("conv1.npy")})
//       << Pooling({.kernel = 2})
//       << FullyConnected({.channels = 10, .weights = Random(1)})
//       << Softmax();
//   absl::Status saved = net.Save("model.onnx");
#pragma once

#include <filesystem>
#include <string>

#include "graph/builder/layers.h"
#include "graph/builder/vision.h"

namespace sennit::builder {

// Streaming only records layers. Files are read and shapes checked by the calls that return a
// status, whose error names the first layer at fault.
class Network {
 public:
  Network& operator<<(const Layer& layer);

  // The last tensor becomes an output named "output", unless an `Output` has named it.
  absl::StatusOr<Graph> ToGraph() const;
  // A serialised model with its weights inside.
  absl::StatusOr<std::string> ToOnnx() const;
  absl::Status Save(const std::filesystem::path& path) const;

 private:
  Layer layers_;
};

}  // namespace sennit::builder
