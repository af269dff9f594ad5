// Runs a model in this process, with no server. Installed as <sennit/engine.h>.
//
//   const Engine engine = Engine::Load("lenet.onnx", {.threads = 4}).value();
//   const Tensor scores = engine.Run({{"image", image}}).value().output("probabilities");
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/core/execution_options.h"
#include "graph/core/signature.h"
#include "graph/core/tensor.h"

namespace sennit {

namespace builder {
class Network;
}

struct EngineOptions {
  // "cpu", "reference", "opencl", or "opencl:N" for device N of `sennit devices`. The whole model
  // runs there, so one with a node that a device lacks is refused.
  std::string backend = "cpu";
  // For each run, with the calling thread. With 1, runs from several threads go on at once; with
  // more, they take turns.
  int threads = 1;
  Precision precision = Precision::kF32;
  // Where a device's compiled programs are kept. Empty: nowhere.
  std::filesystem::path cache_dir;
};

// One loaded model. Thread-safe, and copies share it.
class Engine {
 public:
  struct Result {
    // No tensor if there is no such output.
    Tensor output(std::string_view name) const;

    // In the model's order. Each owns its elements.
    std::vector<NamedTensor> outputs;
  };

  // An ONNX file. Its external data is mapped, and must not change while the engine lives.
  static absl::StatusOr<Engine> Load(const std::filesystem::path& file,
                                     const EngineOptions& options = {});
  static absl::StatusOr<Engine> Load(const builder::Network& network,
                                     const EngineOptions& options = {});

  // On an axis of any size, a `Dim` is not a number.
  const std::vector<TensorSpec>& inputs() const;
  const std::vector<TensorSpec>& outputs() const;

  // The first run with each set of input shapes is slower, since it picks kernels and packs
  // weights.
  absl::StatusOr<Result> Run(std::vector<NamedTensor> inputs) const;

 private:
  struct State;

  explicit Engine(std::shared_ptr<State> state) : state_(std::move(state)) {}
  static absl::StatusOr<Engine> FromGraph(Graph graph, const EngineOptions& options);

  std::shared_ptr<State> state_;
};

}  // namespace sennit
