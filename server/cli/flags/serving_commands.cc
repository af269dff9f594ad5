// `sennit serve` and `sennit worker`.
#include <algorithm>
#include <map>
#include <memory>

#include "absl/strings/numbers.h"
#include "scheduler/devices.h"
#include "server/cli/flags/flags.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

using server::ModelControl;
using server::ServerOptions;

// Puts the flags that follow under a heading of their own in --help.
void BeginGroup(CLI::App& command, const std::string& heading) {
  command.option_defaults()->group(heading);
}

// A switch that turns `enabled` off.
void AddOffFlag(CLI::App& command, const std::string& name, bool& enabled,
                const std::string& help) {
  command.add_flag_callback(name, [&enabled] { enabled = false; }, help);
}

void AddWorkerLimitFlags(CLI::App& command, size_t& memory, std::chrono::milliseconds& run_time) {
  AddSizeFlag(command, "--worker-memory", memory,
              "Each worker's budget, such as 512M or 2GiB (default: no limit)");
  AddSecondsFlag(command, "--max-run-time", run_time,
                 "A worker that spends longer on one batch is replaced");
}

void AddTlsFlags(CLI::App& command, const std::string& prefix, TlsFiles& tls,
                 const std::string& peers) {
  AddFileFlag(command, prefix + "-cert", tls.certificate,
              "A certificate in PEM format, which turns TLS on");
  AddFileFlag(command, prefix + "-key", tls.key, "That certificate's key");
  AddFileFlag(command, prefix + "-ca", tls.authority,
              "Must have signed " + peers + " certificates");
}

void AddLogFormatFlag(CLI::App& command, server::LogOptions& log) {
  AddChoiceFlag(
      command, "--log-format", {"text", "json"},
      [&log](const std::string& name) { log.json = name == "json"; },
      "Of the lines on standard error");
}

void AddRepositoryFlags(CLI::App& command, server::RepositoryOptions& repository) {
  BeginGroup(command, "Models");
  command
      .add_option("--model-repository", repository.folders,
                  "Holds <model>/<version>/model.onnx; may repeat, and the first receives uploads")
      ->type_name("DIR")
      ->allow_extra_args(false);
  AddChoiceFlag(
      command, "--model-control-mode", {"auto", "none", "poll", "explicit"},
      [&repository](const std::string& name) {
        const std::map<std::string, ModelControl> modes = {{"auto", ModelControl::kAuto},
                                                           {"none", ModelControl::kNone},
                                                           {"poll", ModelControl::kPoll},
                                                           {"explicit", ModelControl::kExplicit}};
        repository.control = modes.at(name);
      },
      "auto loads every model and lets clients load more; none and poll refuse clients");
  command
      .add_option("--load-model", repository.load_models,
                  "In explicit mode, loads this model at the start, or * for all; may repeat")
      ->type_name("NAME")
      ->allow_extra_args(false);
  AddSecondsFlag(command, "--poll-interval", repository.poll_interval,
                 "In poll mode, how often the folders are read");
  command.add_flag("--strict-readiness", repository.strict_readiness,
                   "Be ready only while every model is");
  command.add_flag("--exit-on-error", repository.exit_on_error,
                   "Stop if a model fails to load at the start");
}

void AddEndpointFlags(CLI::App& command, const std::string& name, server::Endpoint& endpoint) {
  AddNumberFlag(command, "--" + name + "-port", endpoint.port, "0 picks a free port", 0,
                UINT16_MAX);
  command.add_option("--" + name + "-host", endpoint.host, "In place of --host")->type_name("HOST");
  AddOffFlag(command, "--no-" + name, endpoint.enabled, "Leave this port closed");
}

void AddPortFlags(CLI::App& command, ServerOptions& options) {
  BeginGroup(command, "Ports");
  // Flags are applied in the order in which they are added, so a port's own host wins.
  command
      .add_option_function<std::string>(
          "--host",
          [&options](const std::string& host) {
            options.grpc.host = options.http.host = options.metrics.host = host;
          },
          "The address to listen on")
      ->type_name("HOST")
      ->default_str(options.grpc.host);
  AddEndpointFlags(command, "grpc", options.grpc);
  AddEndpointFlags(command, "http", options.http);
  AddEndpointFlags(command, "metrics", options.metrics);
}

void AddAccessFlags(CLI::App& command, ServerOptions& options) {
  BeginGroup(command, "Access");
  server::AccessOptions& access = options.access;
  AddTlsFlags(command, "--tls", access.tls, "clients'");
  AddOffFlag(command, "--no-http-tls", access.http_tls, "Use TLS for gRPC only");
  AddFileFlag(command, "--token-file", access.token_file,
              "Bearer tokens for inference, one a line");
  CLI::Option* admin_tokens = AddFileFlag(command, "--admin-token-file", access.admin_token_file,
                                          "Bearer tokens that may also load, unload and deploy");
  command
      .add_flag("--open-admin", access.open_admin,
                "Take admin calls with no token, even beyond loopback")
      ->excludes(admin_tokens);
  command.add_flag("--allow-shared-memory", options.allow_shared_memory,
                   "Let clients pass tensors in this machine's shared memory");
}

void AddLimitFlags(CLI::App& command, ServerOptions& options) {
  BeginGroup(command, "Limits");
  server::Limits& limits = options.limits;
  AddSizeFlag(command, "--max-message-size", limits.message_bytes,
              "Of a request (default and most: just under 2GiB)", INT32_MAX);
  AddSizeFlag(command, "--max-inflated-size", limits.inflated_bytes,
              "Of a compressed request, once inflated (default: 256M)", INT32_MAX);
  AddNumberFlag(command, "--max-rank", limits.rank, "Axes of an input", 1, kMaxRank);
  AddNumberFlag(command, "--max-elements", limits.elements, "Elements of an input", 1,
                kMaxElements);
  AddNumberFlag(command, "--max-connections", limits.connections, "To each port");
  AddSecondsFlag(command, "--client-timeout", limits.client_timeout,
                 "The longest that a client may stall");
  ModelLimits& model = options.models.limits;
  AddSizeFlag(command, "--max-model-size", model.model_bytes,
              "With its external data (default: 64G)");
  AddNumberFlag(command, "--max-graph-nodes", model.graph_nodes, "Nodes of a model");
  AddNumberFlag(command, "--max-graph-depth", model.graph_depth,
                "Subgraphs and function calls inside one another", 1, 256);
  AddNumberFlag(command, "--max-loop-trips", model.loop_trips, "Over all the loops of one run", 1,
                INT64_MAX);
  AddSizeFlag(command, "--max-request-memory", model.request_bytes,
              "The tensors of one run (default: 16G)");
  AddWorkerLimitFlags(command, options.scheduler.worker_memory, options.scheduler.max_run_time);
}

void AddComputeFlags(CLI::App& command, ServerOptions& options) {
  BeginGroup(command, "Computing");
  SchedulerOptions& scheduler = options.scheduler;
  AddNumberFlag(command, "--workers", scheduler.workers,
                "Local CPU workers (default: one for each core, at most 4; 0 with remote ones)", 0);
  command
      .add_option("--remote-workers", scheduler.remote.names,
                  "Where `sennit worker --listen` runs; each address of a host is one worker")
      ->type_name("HOST:PORT,...")
      ->delimiter(',');
  AddTlsFlags(command, "--worker-tls", scheduler.remote.tls, "remote workers'");
  AddNumberFlag(command, "--max-batch-size", options.models.max_batch_size,
                "Most rows in one run of a model (default: to suit the model's cost)");
  AddEngineFlags(command, scheduler.backends.front(), scheduler.devices, scheduler.threads,
                 scheduler.prepare.cache_dir);
  AddPrecisionFlag(command, options.models.execution.precision);
  command
      .add_option_function<std::string>(
          "--partitions",
          [&count = options.models.partitions](const std::string& text) {
            if (text == "auto" || (absl::SimpleAtoi(text, &count) && count > 0)) return;
            throw CLI::ValidationError("--partitions", "expected auto or a number from 1");
          },
          "Cut each model into at most N stages; auto cuts only where it must")
      ->type_name("auto|N");
  AddSizeFlag(command, "--response-cache-size", options.response_cache_bytes,
              "Shared by the models whose configs ask for a cache (default: 256M)");
}

void CheckCombinations(const CLI::App& command, const ServerOptions& options) {
  const SchedulerOptions& scheduler = options.scheduler;
  if (command.count("--workers") > 0 && scheduler.workers == 0 && scheduler.remote.names.empty()) {
    throw CLI::ValidationError("--workers", "0 needs --remote-workers");
  }
  if (!options.repository.load_models.empty() &&
      options.repository.control != ModelControl::kExplicit) {
    throw CLI::ValidationError("--load-model", "needs --model-control-mode explicit");
  }
  if (!options.grpc.enabled && !options.http.enabled) {
    throw CLI::ValidationError("gRPC and REST are both off, so no client could send a request");
  }
  const TlsFiles& tls = options.access.tls;
  if (!tls.empty() && (tls.certificate.empty() || tls.key.empty())) {
    throw CLI::ValidationError("TLS needs both --tls-cert and --tls-key");
  }
}

// These have no variables.
void AddLooseModelFlags(CLI::App& command, LooseModels& loose) {
  BeginGroup(command, "Models");
  CLI::Option* files =
      command.add_option("FILE", loose.files, "ONNX files to serve, in place of a repository");
  command
      .add_option("--name", loose.name, "What clients call FILE (default: its name without .onnx)")
      ->type_name("NAME");
  AddLabelsFlag(command, loose.labels);
  for (const char* flag : {"--name", "--labels"}) command.get_option(flag)->needs(files);
}

void CheckModelSources(const CLI::App& command, const ServerOptions& options,
                       const LooseModels& loose) {
  if (loose.files.empty() && options.repository.folders.empty()) {
    throw CLI::ValidationError("give an ONNX file to serve, or --model-repository and a folder");
  }
  // SENNIT_MODEL_REPOSITORY gives way to a file.
  const bool typed_repository =
      std::ranges::count(command.parse_order(), command.get_option("--model-repository")) > 0;
  if (!loose.files.empty() && typed_repository) {
    throw CLI::ValidationError(absl::StrFormat(
        "give either the file %s or --model-repository, not both", loose.files.front().string()));
  }
  if (loose.files.size() > 1 && (!loose.name.empty() || !loose.labels.empty())) {
    throw CLI::ValidationError("--name and --labels are for a single file");
  }
}

void AddServe(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "serve", "Serve ONNX files, or a model repository",
                                 "model.onnx\n  sennit serve --model-repository models");
  const auto options = std::make_shared<ServerOptions>();
  AddRepositoryFlags(command, options->repository);
  AddPortFlags(command, *options);
  AddAccessFlags(command, *options);
  AddComputeFlags(command, *options);
  AddLimitFlags(command, *options);
  BeginGroup(command, "Running");
  AddLogFormatFlag(command, options->log);
  command.add_flag("--log-verbose", options->log.verbose, "Log every request");
  AddSecondsFlag(command, "--shutdown-grace", options->shutdown_grace,
                 "How long accepted requests get to finish", 0);
  ReadFlagsFromEnvironment(command);
  const auto loose = std::make_shared<LooseModels>();
  AddLooseModelFlags(command, *loose);
  command.callback([&command, &chosen, options, loose] {
    CheckModelSources(command, *options, *loose);
    CheckCombinations(command, *options);
    // Already here, since `tritonserver` warns of flags before the server starts.
    server::ConfigureLog(options->log.json, options->log.verbose);
    WarnOfMissingTuningFolder(options->scheduler.devices);
    options->models.backend = TargetOfBackend(options->scheduler.backends.front());
    chosen = [options, loose] { return Serve(*options, *loose); };
  });
}

void AddWorker(CLI::App& app, Action& chosen) {
  CLI::App& command =
      AddCommand(app, "worker", "Compute for servers on other machines", "--listen 127.0.0.1:8003");
  const auto options = std::make_shared<ListenerOptions>();
  command
      .add_option("--listen", options->address, "Where servers reach it; port 0 picks a free one")
      ->type_name("HOST:PORT")
      ->required();
  AddEngineFlags(command, options->backend, options->devices, options->threads, options->cache_dir);
  AddWorkerLimitFlags(command, options->memory_bytes, options->max_run_time);
  AddTlsFlags(command, "--tls", options->tls, "servers'");
  command.add_flag("--insecure", options->insecure, "Listen beyond loopback without TLS");
  const auto log = std::make_shared<server::LogOptions>();
  AddLogFormatFlag(command, *log);
  ReadFlagsFromEnvironment(command);
  command.callback([&chosen, options, log] {
    if (options->devices.numbers.size() > 1) {
      throw CLI::ValidationError("--devices", "a worker takes one device; start one for each");
    }
    server::ConfigureLog(log->json, log->verbose);
    WarnOfMissingTuningFolder(options->devices);
    chosen = [options] { return Listen(*options); };
  });
}

}  // namespace

void AddServingCommands(CLI::App& app, Action& chosen) {
  AddServe(app, chosen);
  AddWorker(app, chosen);
}

}  // namespace sennit::cli
