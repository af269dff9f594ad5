// The subcommands of `sennit`, apart from the parsing of their flags.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graph/builder/image_input.h"
#include "scheduler/worker/listener.h"
#include "server/cli/inputs.h"
#include "server/cli/loose_models.h"
#include "server/cli/outputs.h"
#include "server/server.h"

namespace sennit {
class Client;
}  // namespace sennit

namespace sennit::cli {

// Returns after SIGTERM or SIGINT, once accepted requests are answered.
// Any `loose` files stand in for the repository.
absl::Status Serve(server::ServerOptions options, const LooseModels& loose);
// A remote worker. Returns after the same signals, once it has drained.
absl::Status Listen(ListenerOptions options);

struct DeployOptions {
  std::filesystem::path file;
  std::string name;
  // Empty for none.
  std::filesystem::path labels;
  std::optional<ImageInput> image_input;
  bool json = false;
};

absl::Status Deploy(const Client& client, const DeployOptions& options);

struct InferOptions {
  std::string model;
  InputOptions inputs;
  OutputOptions outputs;
};

absl::Status Infer(const Client& client, const InferOptions& options);

absl::Status ListModels(const Client& client, bool json);
absl::Status ListWorkers(const Client& client, bool json);

struct ExplainOptions {
  std::string model;
  // "text", "json" or "svg".
  std::string format = "text";
};

absl::Status Explain(const Client& client, const ExplainOptions& options);

struct RunFileOptions {
  std::filesystem::path file;
  InputOptions inputs;
  OutputOptions outputs;
  // Empty: those that a server would find for this file.
  std::filesystem::path labels;
  std::string backend = "auto";
  DeviceOptions devices;
  // 0 for every core.
  int threads = 0;
  ModelOptions model;
  std::filesystem::path cache_dir;
  // Timed runs, after the first.
  int repeat = 0;
  bool profile = false;
  // Empty for none.
  std::filesystem::path trace;
  bool verify = false;
};

absl::Status RunFile(const RunFileOptions& options);

}  // namespace sennit::cli
