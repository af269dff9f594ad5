#include <cstdio>

#include "absl/synchronization/mutex.h"
#include "graph/core/status.h"
#include "scheduler/ipc/child_process.h"
#include "scheduler/worker/entry_points.h"
#include "server/cli/flags/flags.h"
#include "server/log.h"

namespace sennit::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kExitUnavailable = 3;

int Main(int argc, char** argv) {
  CLI::App app("Sennit serves ONNX models.", "sennit");
  app.set_version_flag("--version", "sennit " SENNIT_VERSION);
  app.require_subcommand(0, 1);

  Action chosen;
  AddServingCommands(app, chosen);
  AddClientCommands(app, chosen);
  AddLocalCommands(app, chosen);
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
