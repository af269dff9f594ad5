#include "server/cli/flags/flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/log.h"

namespace sennit::cli {

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& summary,
                     const std::string& example) {
  return *app.add_subcommand(name, summary)
              ->footer(absl::StrFormat("Example:\n  sennit %s %s", name, example));
}

void OnChosen(CLI::App& command, Action& chosen, Action action) {
  command.callback([&chosen, action = std::move(action)] { chosen = action; });
}

void ReadFlagsFromEnvironment(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    option->envname("SENNIT_" + absl::AsciiStrToUpper(
                                    absl::StrReplaceAll(option->get_single_name(), {{"-", "_"}})));
  }
}

CLI::Option* AddSizeFlag(CLI::App& command, const std::string& name, size_t& bytes,
                         const std::string& help, size_t most) {
  const auto store = [name, &bytes, most](const std::string& text) {
    std::string digits = text;
    try {
      CLI::AsSizeValue(/*kb_is_1000=*/false)(digits);
    } catch (const CLI::ValidationError&) {
      digits.clear();
    }
    if (!absl::SimpleAtoi(digits, &bytes) || bytes == 0) {
      throw CLI::ValidationError(name, "expected a size such as 512M or 2GiB");
    }
    if (bytes > most)
      throw CLI::ValidationError(name, absl::StrFormat("expected at most %d bytes", most));
  };
  return command.add_option_function<std::string>(name, store, help)->type_name("SIZE");
}

CLI::Option* AddSecondsFlag(CLI::App& command, const std::string& name,
                            std::chrono::milliseconds& time, const std::string& help, int least) {
  const auto store = [name, &time, least](const std::string& text) {
    time = std::chrono::seconds(ParseNumber(name, text, least, INT32_MAX));
  };
  return command.add_option_function<std::string>(name, store, help)
      ->type_name("SECONDS")
      ->default_str(std::to_string(time / std::chrono::seconds(1)));
}

CLI::Option* AddChoiceFlag(CLI::App& command, const std::string& name,
                           std::vector<std::string> choices,
                           std::function<void(const std::string&)> store, const std::string& help) {
  const std::string listed = absl::StrJoin(choices, "|");
  const std::string first = choices.front();
  const auto check = [name, listed, choices = std::move(choices),
                      store = std::move(store)](const std::string& text) {
    if (std::ranges::find(choices, text) == choices.end()) {
      throw CLI::ValidationError(name, absl::StrFormat("expected %s, not '%s'", listed, text));
    }
    store(text);
  };
  return command.add_option_function<std::string>(name, check, help)
      ->type_name(listed)
      ->default_str(first);
}

int64_t ParseNumber(const std::string& name, const std::string& text, int64_t least, int64_t most) {
  if (int64_t number = 0; absl::SimpleAtoi(text, &number) && number >= least && number <= most) {
    return number;
  }
  throw CLI::ValidationError(
      name, absl::StrFormat("expected a whole number from %d to %d, not '%s'", least, most, text));
}

CLI::Option* AddFileFlag(CLI::App& command, const std::string& name, std::filesystem::path& file,
                         const std::string& help) {
  return command.add_option(name, file, help)->type_name("FILE");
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
  AddChoiceFlag(
      command, "--backend", {"auto", "cpu", "opencl", "reference"},
      [&backend](const std::string& name) { backend = name; }, "What computes");
  command
      .add_option("--devices", devices.numbers,
                  "The OpenCL devices to use, as `sennit devices` numbers them (default: GPUs)")
      ->type_name("N,...")
      ->allow_extra_args(false)
      ->delimiter(',');
  AddNumberFlag(command, "--threads", threads, "Cores to use in all (default: every one)");
  AddFolderFlags(command, cache_dir, devices.tuning_dir);
}

void WarnOfMissingTuningFolder(const DeviceOptions& devices) {
  const std::filesystem::path& folder = devices.tuning_dir;
  if (std::error_code error; folder.empty() || std::filesystem::is_directory(folder, error)) return;
  server::LogWarning(
      absl::StrFormat("--tuning-dir %s is not a folder, so kernels are untuned", folder.string()));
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

std::array<CLI::Option*, 2> AddNormalisationFlags(CLI::App& command, std::vector<float>& mean,
                                                  std::vector<float>& deviation) {
  const auto add_list = [&](const char* name, std::vector<float>& values, const char* help) {
    return command.add_option(name, values, help)->allow_extra_args(false)->delimiter(',');
  };
  return {
      add_list("--mean", mean, "Subtracted from images, which are 0..1")->type_name("M[,M,M]"),
      add_list("--deviation", deviation, "The standard deviation that images are then divided by")
          ->type_name("D[,D,D]")};
}

void AddInputFlags(CLI::App& command, InputOptions& inputs) {
  command
      .add_option("--input", inputs.files, "A .npy, .pb, JPEG or PNG file; repeat for each input")
      ->allow_extra_args(false)
      ->type_name("[TENSOR=]FILE");
  AddNormalisationFlags(command, inputs.normalisation.mean, inputs.normalisation.deviation);
}

void AddTensorFlags(CLI::App& command, InputOptions& inputs, OutputOptions& outputs) {
  AddInputFlags(command, inputs);
  AddNumberFlag(command, "--top", outputs.top, "Print the K highest classes, with their labels")
      ->type_name("K");
  command.add_option("--output-dir", outputs.directory, "Write each output here as <name>.npy")
      ->type_name("DIR");
  AddJsonFlag(command, outputs.json);
}

CLI::Option* AddJsonFlag(CLI::App& command, bool& json) {
  return command.add_flag("--json", json, "Print the result as JSON");
}

void AddLabelsFlag(CLI::App& command, std::filesystem::path& labels) {
  AddFileFlag(command, "--labels", labels, "Class names, one a line");
}

}  // namespace sennit::cli
