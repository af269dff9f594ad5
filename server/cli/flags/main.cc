#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/synchronization/mutex.h"
#include "graph/core/status.h"
#include "scheduler/ipc/child_process.h"
#include "scheduler/worker/entry_points.h"
#include "server/cli/flags/flags.h"
#include "server/cli/triton_flags.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnavailable = 3;

// CLI11 reads and checks every command's variables, whichever command is run.
void IgnoreEnvironmentUnlessChosen(CLI::App& command) {
  std::vector<std::pair<CLI::Option*, std::string>> variables;
  for (CLI::Option* option : command.get_options()) {
    variables.emplace_back(option, option->get_envname());
    option->envname("");
  }
  command.preparse_callback([variables](size_t /*arguments*/) {
    for (const auto& [option, name] : variables) option->envname(name);
  });
}

// The program is `tritonserver` when it is called by that name.
void ParseAsTriton(CLI::App& app, const std::vector<std::string>& arguments) {
  const CLI::App& serve = *app.get_subcommand("serve");
  absl::StatusOr<TranslatedFlags> translated = TranslateTritonFlags(
      arguments,
      [&](const std::string& flag) { return serve.get_option_no_throw(flag) != nullptr; });
  if (!translated.ok()) throw CLI::ValidationError(std::string(translated.status().message()));
  // Triton listens on every interface. A flag or a variable of the user's still wins.
  setenv("SENNIT_HOST", "0.0.0.0", /*replace=*/0);
  app.get_subcommand("serve")->description(
      "As `tritonserver`, it also takes Triton's flags, and listens on every interface");
  // CLI11 takes the arguments last to first.
  std::ranges::reverse(translated->arguments);
  translated->arguments.emplace_back("serve");
  app.parse(translated->arguments);
  if (translated->ignored.empty()) return;
  server::LogWarning("these flags of Triton's have no effect here: " +
                     absl::StrJoin(translated->ignored, ", "));
}

int Main(int argc, char** argv) {
  CLI::App app("Sennit serves ONNX models.", "sennit");
  app.set_version_flag("--version", "sennit " SENNIT_VERSION);
  app.require_subcommand(0, 1);

  Action chosen;
  AddServingCommands(app, chosen);
  AddClientCommands(app, chosen);
  AddLocalCommands(app, chosen);
  for (CLI::App* command : app.get_subcommands({})) IgnoreEnvironmentUnlessChosen(*command);
  app.footer(
      "To begin:\n  sennit serve model.onnx\n  sennit infer model --input x.npy\n\n"
      "`sennit COMMAND --help` lists a command's flags.\n"
      "Exit status: 0 success, 1 failure, 2 wrong flags, 3 no server or not ready.");
  try {
    if (std::filesystem::path(argv[0]).filename() == "tritonserver") {
      ParseAsTriton(app, {argv + 1, argv + argc});
    } else {
      app.parse(argc, argv);
    }
  } catch (const CLI::ExtrasError& error) {
    // An unknown command, or a file that lacks its flag.
    absl::FPrintF(stderr, "%s\n\n%s", server::Printable(error.what()), app.help());
    return kExitUsage;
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
  server::LogFatal(std::string(status.message()));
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
