// Runs a model of one input with no server, and saves its first output.
//
//   engine_example model.onnx input.npy output.npy
#include <sennit/engine.h>
#include <sennit/npy.h>

#include <iostream>

namespace {

// `value()` throws `absl::BadStatusOrAccess` in place of an error.
absl::Status RunModel(const char* model, const char* input, const char* output) {
  const sennit::Engine engine = sennit::Engine::Load(model, {.threads = 2}).value();
  if (engine.inputs().size() != 1) return absl::InvalidArgumentError("expected one model input");
  const sennit::Engine::Result result =
      engine.Run({{engine.inputs().front().name, sennit::ReadNpy(input).value()}}).value();
  for (const auto& [name, tensor] : result.outputs) {
    std::cout << name << ": " << ToString(tensor.type()) << ' ' << sennit::ToString(tensor.shape())
              << '\n';
  }
  return sennit::WriteNpy(output, result.outputs.front().tensor);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: engine_example MODEL.onnx INPUT.npy OUTPUT.npy\n";
    return 2;
  }
  absl::Status status;
  try {
    status = RunModel(argv[1], argv[2], argv[3]);
  } catch (const absl::BadStatusOrAccess& error) {
    status = error.status();
  }
  if (!status.ok()) std::cerr << "engine_example: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
