// The flags of `sennit`. CLI11 is slow to compile, so only this folder includes it.
#pragma once

#include <CLI/CLI.hpp>
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "server/cli/commands.h"

namespace sennit::cli {

// What the chosen subcommand does.
using Action = std::function<absl::Status()>;

// Each adds subcommands to `app`. Parsing one of them sets `chosen`.
void AddServingCommands(CLI::App& app, Action& chosen);
void AddClientCommands(CLI::App& app, Action& chosen);
void AddLocalCommands(CLI::App& app, Action& chosen);

// `example` follows the flags in its --help.
CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::string& example);
void OnChosen(CLI::App& command, Action& chosen, Action action);
// Lets SENNIT_GRPC_PORT stand for --grpc-port, and so for every flag that `command` has by now.
void ReadFlagsFromEnvironment(CLI::App& command);

// These check their values as they store them. A validator would pass over a wrong value in the
// environment in silence.
CLI::Option* AddSizeFlag(CLI::App& command, const std::string& name, size_t& bytes,
                         const std::string& help, size_t most = SIZE_MAX);
CLI::Option* AddSecondsFlag(CLI::App& command, const std::string& name,
                            std::chrono::milliseconds& time, const std::string& help,
                            int least = 1);
CLI::Option* AddChoiceFlag(CLI::App& command, const std::string& name,
                           std::vector<std::string> choices,
                           std::function<void(const std::string&)> store, const std::string& help);
int64_t ParseNumber(const std::string& name, const std::string& text, int64_t least, int64_t most);

template <typename Integer>
CLI::Option* AddNumberFlag(CLI::App& command, const std::string& name, Integer& number,
                           const std::string& help, int64_t least = 1, int64_t most = INT32_MAX) {
  const auto store = [=, &number](const std::string& text) {
    number = static_cast<Integer>(ParseNumber(name, text, least, most));
  };
  CLI::Option* option = command.add_option_function<std::string>(name, store, help);
  if (number != 0) option->default_str(std::to_string(number));
  return option->type_name("N");
}

CLI::Option* AddFileFlag(CLI::App& command, const std::string& name, std::filesystem::path& file,
                         const std::string& help);

// Flags that several commands have.
void AddFolderFlags(CLI::App& command, std::filesystem::path& cache_dir,
                    std::filesystem::path& tuning_dir);
void AddEngineFlags(CLI::App& command, std::string& backend, DeviceOptions& devices, int& threads,
                    std::filesystem::path& cache_dir);
void AddPrecisionFlag(CLI::App& command, Precision& precision);
std::array<CLI::Option*, 2> AddNormalisationFlags(CLI::App& command, std::vector<float>& mean,
                                                  std::vector<float>& deviation);
void AddInputFlags(CLI::App& command, InputOptions& inputs);
void AddTensorFlags(CLI::App& command, InputOptions& inputs, OutputOptions& outputs);
CLI::Option* AddJsonFlag(CLI::App& command, bool& json);
void AddLabelsFlag(CLI::App& command, std::filesystem::path& labels);

// For the commands with `AddEngineFlags`, once the log has its format.
void WarnOfMissingTuningFolder(const DeviceOptions& devices);

}  // namespace sennit::cli
