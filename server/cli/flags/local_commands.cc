// The commands that need no server.
#include <memory>

#include "graph/passes/optimise.h"
#include "scheduler/worker/entry_points.h"
#include "server/cli/device_commands.h"
#include "server/cli/flags/flags.h"

namespace sennit::cli {
namespace {

void AddExecutionFlags(CLI::App& command, ExecutionOptions& execution) {
  AddPrecisionFlag(command, execution.precision);
  command.add_flag_callback(
      "--no-winograd", [&execution] { execution.winograd = false; },
      "Convolve directly, for inputs with infinities or extreme outliers");
}

void AddRun(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "run", "Run a model here, with no server",
                                 "model.onnx --input ids=ids.npy --output-dir out");
  const auto options = std::make_shared<RunFileOptions>();
  command.add_option("FILE", options->file, "An ONNX file; with no --input, inputs are random")
      ->required();
  AddTensorFlags(command, options->inputs, options->outputs);
  AddLabelsFlag(command, options->labels);
  AddEngineFlags(command, options->backend, options->devices, options->threads, options->cache_dir);
  AddExecutionFlags(command, options->model.execution);
  AddNumberFlag(command, "--repeat", options->repeat, "Time N more runs, and print the median");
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
  OnChosen(command, chosen, [options] {
    WarnOfMissingTuningFolder(options->devices);
    return RunFile(*options);
  });
}

void AddDevices(CLI::App& app, Action& chosen) {
  CLI::App& command = AddCommand(app, "devices", "List this machine's OpenCL devices", "--json");
  const auto json = std::make_shared<bool>();
  AddJsonFlag(command, *json);
  OnChosen(command, chosen, [json] { return ShowDevices(*json); });
}

void AddTune(CLI::App& app, Action& chosen) {
  CLI::App& command =
      AddCommand(app, "tune", "Find a model's fastest OpenCL kernels", "model.onnx --batch 1,8,32");
  const auto options = std::make_shared<TuneOptions>();
  command.add_option("FILE", options->file, "An ONNX file; with no --input, inputs are random")
      ->required();
  AddInputFlags(command, options->inputs);
  command.add_option("--batch", options->batches, "Tune for each of these batch sizes")
      ->type_name("N,...")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::Range(1, INT32_MAX).description(""));
  AddExecutionFlags(command, options->execution);
  command
      .add_option("--devices", options->device,
                  "The one device to tune, as `sennit devices` numbers it (default: 0)")
      ->type_name("N");
  AddFolderFlags(command, options->cache_dir, options->tuning_dir);
  AddJsonFlag(command, options->json);
  OnChosen(command, chosen, [options] { return Tune(*options); });
}

}  // namespace

void AddLocalCommands(CLI::App& app, Action& chosen) {
  AddRun(app, chosen);
  AddDevices(app, chosen);
  AddTune(app, chosen);
  // An empty group hides it.
  OnChosen(*app.add_subcommand("prepare")->group(""), chosen, PrepareMain);
}

}  // namespace sennit::cli
