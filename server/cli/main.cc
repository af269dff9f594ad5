// The flags of `sennit`. CLI11 is slow to compile, so no other file includes it.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <limits>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "client/client.h"
#include "graph/core/status.h"
#include "graph/passes/optimise.h"
#include "scheduler/devices.h"
#include "scheduler/ipc/child_process.h"
#include "scheduler/worker/entry_points.h"
#include "server/cli/bench.h"
#include "server/cli/commands.h"
#include "server/cli/device_commands.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnavailable = 3;

// What the chosen subcommand does.
using Action = std::function<absl::Status()>;

CLI::Range Positive() {
  CLI::Range range(1, std::numeric_limits<int>::max());
  range.description("");
  return range;
}

void OnChosen(CLI::App& command, Action& chosen, Action action) {
  command.callback([&chosen, action = std::move(action)] { chosen = action; });
}

// Adds --server, and connects before `action`.
void OnChosenWithClient(CLI::App& command, Action& chosen,
                        std::function<absl::Status(const Client&)> action) {
  const auto address = std::make_shared<std::string>("127.0.0.1:8001");
  command.add_option("--server", *address, "The server's gRPC address")
      ->capture_default_str()
      ->type_name("HOST:PORT")
      ->envname("SENNIT_SERVER");
  OnChosen(command, chosen, [address, action = std::move(action)] {
    const absl::StatusOr<Client> client = Client::Connect(*address);
    if (client.ok()) return action(*client);
    if (!absl::IsUnavailable(client.status())) return client.status();
    return Error(client.status().code(),
                 "%s; start one with `sennit serve`, or name another with --server HOST:PORT",
                 client.status().message());
  });
}

void AddFolderFlags(CLI::App& command, std::filesystem::path& cache_dir,
                    std::filesystem::path& tuning_dir) {
  command
      .add_option("--cache-dir", cache_dir,
                  "Keeps prepared models and OpenCL programs (default: ~/.cache/sennit)")
      ->type_name("DIR")
      ->envname("SENNIT_CACHE_DIR");
  command
      .add_option("--tuning-dir", tuning_dir,
                  "Holds what `sennit tune` found (default: ~/.local/share/sennit/tuning)")
      ->type_name("DIR")
      ->envname("SENNIT_TUNING_DIR");
}

void AddEngineFlags(CLI::App& command, std::string& backend, DeviceOptions& devices, int& threads,
                    std::filesystem::path& cache_dir) {
  command.add_option("--backend", backend, "What computes")
      ->capture_default_str()
      ->check(CLI::IsMember({"auto", "cpu", "opencl", "reference"}));
  command
      .add_option("--devices", devices.numbers,
                  "The OpenCL devices to use, as `sennit devices` numbers them (default: GPUs)")
      ->type_name("N,...")
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_option("--threads", threads, "Cores to use in all (default: every one)")
      ->check(Positive());
  AddFolderFlags(command, cache_dir, devices.tuning_dir);
  command.get_option("--tuning-dir")->each([](const std::string& folder) {
    if (std::error_code error; folder.empty() || std::filesystem::is_directory(folder, error))
      return;
    server::LogWarningOnce(
        absl::StrFormat("--tuning-dir %s is not a folder, so kernels are untuned", folder));
  });
}

void AddPrecisionFlag(CLI::App& command, Precision& precision) {
  command
      .add_option_function<std::string>(
          "--precision",
          [&precision](const std::string& name) {
            const absl::StatusOr<Precision> parsed = ParsePrecision(name);
            if (!parsed.ok()) throw CLI::ValidationError(std::string(parsed.status().message()));
            precision = *parsed;
          },
          "The least that an FP32 model's products are computed in (default: f32)")
      ->type_name("f32|bf16|f16|tf32");
}

void AddExecutionFlags(CLI::App& command, ExecutionOptions& execution) {
  AddPrecisionFlag(command, execution.precision);
  command.add_flag_callback(
      "--no-winograd", [&execution] { execution.winograd = false; },
      "Convolve directly, for inputs with infinities or extreme outliers");
}

void AddInputFlags(CLI::App& command, InputOptions& inputs) {
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    return command.add_option(name, values, help)->allow_extra_args(false);
  };
  add_list("--input", inputs.files, "A .npy, .pb, JPEG or PNG file; repeat for each input")
      ->type_name("[TENSOR=]FILE");
  add_list("--mean", inputs.normalisation.mean, "Subtracted from images, which are 0..1")
      ->type_name("M[,M,M]")
      ->delimiter(',');
  add_list("--std", inputs.normalisation.deviation, "Divides images, after --mean")
      ->type_name("S[,S,S]")
      ->delimiter(',');
}

void AddTensorFlags(CLI::App& command, InputOptions& inputs, OutputOptions& outputs) {
  AddInputFlags(command, inputs);
  command.add_option("--top", outputs.top, "Print the K highest classes, with their labels")
      ->type_name("K")
      ->check(Positive());
  command.add_option("--output-dir", outputs.directory, "Write each output here as <name>.npy")
      ->type_name("DIR");
}

void AddLabelsFlag(CLI::App& command, std::filesystem::path& labels) {
  command.add_option("--labels", labels, "Class names, one a line")->type_name("FILE");
}

// Not a validator, which would pass over a wrong value in the environment in silence.
size_t ParseWorkerMemory(const std::string& text) {
  std::string digits = text;
  size_t bytes = 0;
  try {
    CLI::AsSizeValue(/*kb_is_1000=*/false)(digits);
  } catch (const CLI::ValidationError&) {
    digits.clear();
  }
  if (absl::SimpleAtoi(digits, &bytes) && bytes > 0) return bytes;
  throw CLI::ValidationError("--worker-memory", "expected a size such as 512M or 2GiB");
}

void AddWorkerMemoryFlag(CLI::App& command, size_t& bytes) {
  command
      .add_option_function<std::string>(
          "--worker-memory", [&bytes](const std::string& text) { bytes = ParseWorkerMemory(text); },
          "Each worker's budget, such as 512M or 2GiB (default: no limit)")
      ->type_name("SIZE");
}

void AddMaxRunTimeFlag(CLI::App& command, std::chrono::milliseconds& limit) {
  command
      .add_option_function<int>(
          "--max-run-time", [&limit](int seconds) { limit = std::chrono::seconds(seconds); },
          "A worker that spends longer on one batch is replaced")
      ->type_name("SECONDS")
      ->default_str(std::to_string(kDefaultMaxRunTime.count()))
      ->check(Positive());
}

// Lets SENNIT_GRPC_PORT stand for --grpc-port, and so for every flag that `command` has by now.
void ReadFlagsFromEnvironment(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    option->envname("SENNIT_" + absl::AsciiStrToUpper(
                                    absl::StrReplaceAll(option->get_single_name(), {{"-", "_"}})));
  }
}

void AddRemoteWorkerFlags(CLI::App& command, RemoteOptions& remote) {
  command
      .add_option("--remote-workers", remote.names,
                  "Where `sennit worker --listen` runs; each address of a host is one worker")
      ->type_name("HOST:PORT,...")
      ->delimiter(',');
  const auto add_file = [&](const char* name, std::filesystem::path& file, const char* help) {
    command.add_option(name, file, help)->type_name("FILE");
  };
  add_file("--worker-tls-cert", remote.tls.certificate, "Shown to remote workers");
  add_file("--worker-tls-key", remote.tls.key, "The key of that certificate");
  add_file("--worker-tls-ca", remote.tls.authority,
           "Must have signed remote workers' certificates");
}

void AddServe(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("serve", "Serve a model repository");
  const auto options = std::make_shared<server::ServerOptions>();
  command
      .add_option("--model-repository", options->model_repository,
                  "Holds <model>/<version>/model.onnx, and receives uploads")
      ->type_name("DIR")
      ->required();
  command.add_option("--host", options->host, "The address to listen on")->capture_default_str();
  command.add_option("--grpc-port", options->grpc_port, "0 picks a free port")
      ->capture_default_str()
      ->check(CLI::Range(0, 65535));
  command.add_option("--metrics-port", options->metrics_port, "0 picks a free port")
      ->capture_default_str()
      ->check(CLI::Range(0, 65535));
  command
      .add_option("--workers", options->scheduler.workers,
                  "Local CPU workers (default: one for each core, at most 4; 0 with remote ones)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  AddRemoteWorkerFlags(command, options->scheduler.remote);
  command
      .add_option("--max-batch-size", options->models.max_batch_size,
                  "Most rows in one run of a model (default: to suit the model's cost)")
      ->check(Positive());
  AddEngineFlags(command, options->scheduler.backends.front(), options->scheduler.devices,
                 options->scheduler.threads, options->scheduler.prepare.cache_dir);
  AddPrecisionFlag(command, options->models.execution.precision);
  command
      .add_option_function<std::string>(
          "--partitions",
          [options](const std::string& text) {
            int& count = options->models.partitions;
            if (text == "auto" || (absl::SimpleAtoi(text, &count) && count > 0)) return;
            throw CLI::ValidationError("--partitions", "expected auto or a number from 1");
          },
          "Cut each model into at most N stages; auto cuts only where it must")
      ->type_name("auto|N");
  AddWorkerMemoryFlag(command, options->scheduler.worker_memory);
  AddMaxRunTimeFlag(command, options->scheduler.max_run_time);
  ReadFlagsFromEnvironment(command);
  command.callback([&command, &chosen, options] {
    const SchedulerOptions& scheduler = options->scheduler;
    if (command.count("--workers") > 0 && scheduler.workers == 0 &&
        scheduler.remote.names.empty()) {
      throw CLI::ValidationError("--workers", "0 needs --remote-workers");
    }
    options->models.backend = TargetOfBackend(scheduler.backends.front());
    chosen = [options] { return Serve(*options); };
  });
}

void AddWorker(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("worker", "Compute for servers on other machines");
  const auto options = std::make_shared<ListenerOptions>();
  command
      .add_option("--listen", options->address, "Where servers reach it; port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->required();
  AddEngineFlags(command, options->backend, options->devices, options->threads, options->cache_dir);
  AddWorkerMemoryFlag(command, options->memory_bytes);
  AddMaxRunTimeFlag(command, options->max_run_time);
  command.add_option("--tls-cert", options->tls.certificate, "Its certificate, in PEM format")
      ->type_name("FILE");
  command.add_option("--tls-key", options->tls.key, "That certificate's key")->type_name("FILE");
  command
      .add_option("--tls-ca", options->tls.authority, "Must have signed the servers' certificates")
      ->type_name("FILE");
  command.add_flag("--insecure", options->insecure, "Listen beyond loopback without TLS");
  ReadFlagsFromEnvironment(command);
  command.callback([&chosen, options] {
    if (options->devices.numbers.size() > 1) {
      throw CLI::ValidationError("--devices", "a worker takes one device; start one for each");
    }
    chosen = [options] { return Listen(*options); };
  });
}

void AddDeploy(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("deploy", "Upload a model, and wait until it serves");
  const auto options = std::make_shared<DeployOptions>();
  command.add_option("FILE", options->file, "An ONNX file; its external data goes with it")
      ->required();
  command.add_option("--name", options->name, "What clients will call the model")->required();
  AddLabelsFlag(command, options->labels);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Deploy(client, *options); });
}

void AddInfer(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("infer", "Send a request to a served model");
  const auto options = std::make_shared<InferOptions>();
  command.add_option("NAME", options->model, "The model")->required();
  AddTensorFlags(command, options->inputs, options->outputs);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Infer(client, *options); });
}

void AddListing(CLI::App& command, Action& chosen, absl::Status (*list)(const Client&, bool)) {
  const CLI::Option* json = command.add_flag("--json")->description("Print a JSON array");
  OnChosenWithClient(command, chosen,
                     [=](const Client& client) { return list(client, json->count() > 0); });
}

void AddExplain(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("explain", "Show how a served model is cut and placed");
  const auto options = std::make_shared<ExplainOptions>();
  command.add_option("NAME", options->model, "The model")->required();
  CLI::Option* format = command.add_option("--format", options->format, "What to print")
                            ->capture_default_str()
                            ->check(CLI::IsMember({"text", "json", "svg"}));
  command
      .add_flag_callback(
          "--json", [options] { options->format = "json"; }, "The same as --format json")
      ->excludes(format);
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Explain(client, *options); });
}

void AddRun(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("run", "Run a model here, with no server");
  const auto options = std::make_shared<RunFileOptions>();
  command.add_option("FILE", options->file, "An ONNX file; with no --input, inputs are random")
      ->required();
  AddTensorFlags(command, options->inputs, options->outputs);
  AddLabelsFlag(command, options->labels);
  AddEngineFlags(command, options->backend, options->devices, options->threads, options->cache_dir);
  AddExecutionFlags(command, options->model.execution);
  command.add_option("--repeat", options->repeat, "Time N more runs, and print the median")
      ->type_name("N")
      ->check(Positive());
  command.add_flag("--profile", options->profile, "Print each node's time, speed and kernel");
  command.add_option("--trace", options->trace, "Write the timed runs as a Chrome trace")
      ->type_name("FILE");
  command.add_flag("--verify", options->verify,
                   "Compare with a plain run, and name the first node that differs");
  command
      .add_option("--disable-pass", options->model.disabled_passes, "Skip a graph pass; may repeat")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::IsMember(PassNames()));
  OnChosen(command, chosen, [options] { return RunFile(*options); });
}

void AddBench(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("bench", "Measure a served model under load");
  const auto options = std::make_shared<BenchOptions>();
  command.add_option("NAME", options->model, "The model; with no --input, inputs are random")
      ->required();
  AddInputFlags(command, options->inputs);
  // `CLI::Range` lets NaN through.
  const auto add_amount = [&](const char* name, double& amount, double most, const char* help) {
    const auto set = [name, &amount, most](double value) {
      amount = value;
      if (value > 0 && value <= most) return;
      throw CLI::ValidationError(name, absl::StrFormat("expected over 0 and at most %.0f", most));
    };
    return command.add_option_function<double>(name, set, help);
  };
  add_amount("--seconds", options->load.seconds, 3600, "How long to send for (default: 10)")
      ->type_name("S");
  add_amount("--rate", options->load.rate, 1e6, "Send R requests a second, answered or not")
      ->type_name("R");
  add_amount("--deadline", options->deadline, 3600, "Give up a request after S seconds")
      ->type_name("S");
  command
      .add_option("--clients", options->load.clients,
                  "The most requests in flight (default: 1, or 2048 with --rate)")
      ->type_name("N")
      ->check(CLI::Range(1, LoadPlan::kMostClients));
  command.add_flag("--json", options->json, "Print a JSON object");
  OnChosenWithClient(command, chosen,
                     [options](const Client& client) { return Bench(client, *options); });
}

void AddDevices(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("devices", "List this machine's OpenCL devices");
  const CLI::Option* json = command.add_flag("--json")->description("Print a JSON array");
  OnChosen(command, chosen, [json] { return ShowDevices(json->count() > 0); });
}

void AddTune(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("tune", "Find a model's fastest OpenCL kernels");
  const auto options = std::make_shared<TuneOptions>();
  command.add_option("FILE", options->file, "An ONNX file; with no --input, inputs are random")
      ->required();
  AddInputFlags(command, options->inputs);
  command.add_option("--batch", options->batches, "Tune for each of these batch sizes")
      ->type_name("N,...")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(Positive());
  AddExecutionFlags(command, options->execution);
  command
      .add_option("--devices", options->device,
                  "The one device to tune, as `sennit devices` numbers it (default: 0)")
      ->type_name("N");
  AddFolderFlags(command, options->cache_dir, options->tuning_dir);
  OnChosen(command, chosen, [options] { return Tune(*options); });
}

int Main(int argc, char** argv) {
  CLI::App app("Sennit serves ONNX models.", "sennit");
  app.set_version_flag("--version", "sennit " SENNIT_VERSION);
  app.require_subcommand(0, 1);

  Action chosen;
  AddServe(app, chosen);
  AddDeploy(app, chosen);
  AddInfer(app, chosen);
  AddListing(*app.add_subcommand("models", "List a server's models"), chosen, ListModels);
  AddListing(*app.add_subcommand("workers", "List a server's workers"), chosen, ListWorkers);
  AddExplain(app, chosen);
  AddRun(app, chosen);
  AddBench(app, chosen);
  AddWorker(app, chosen);
  AddDevices(app, chosen);
  AddTune(app, chosen);
  // An empty group hides it.
  OnChosen(*app.add_subcommand("prepare")->group(""), chosen, PrepareMain);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
  if (!chosen) {
    absl::FPrintF(stderr, "%s", app.help());
    return kExitUsage;
  }

  absl::Status status = chosen();
  if (std::fflush(stdout) != 0) status.Update(SystemError("cannot write to standard output"));
  if (status.ok()) return 0;
  absl::FPrintF(stderr, "sennit: %s\n", server::Printable(std::string(status.message())));
  return absl::IsUnavailable(status) ? kExitUnavailable : kExitFailure;
}

}  // namespace
}  // namespace sennit::cli

int main(int argc, char** argv) {
  // The distribution's Abseil checks the order of gRPC's locks even in release builds.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // A worker process inherits its parent's SENNIT_* variables, which are not meant for it.
  if (argc == 2 && std::string_view(argv[1]) == "worker" && sennit::ChildProcess::HasParent()) {
    return sennit::LocalWorkerMain().raw_code();
  }
  return sennit::cli::Main(argc, argv);
}
