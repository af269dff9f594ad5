#include <grpc/support/log.h>

#include <utility>

#include "graph/core/status.h"
#include "server/cli/commands.h"
#include "server/cli/stop_signals.h"
#include "server/library_log.h"
#include "server/log.h"

namespace sennit::cli {

absl::Status Listen(ListenerOptions options) {
  const StopSignals signals;
  SENNIT_ASSIGN_OR_RETURN(const auto workers_output, server::ChildOutputLog::Start());
  const std::string security = options.tls.empty() ? "without TLS" : "with mutual TLS";
  options.log = server::LogInfo;
  // gRPC's own account of a taken port is a screenful that buries ours.
  gpr_set_log_function([](gpr_log_func_args* /*line*/) {});
  SENNIT_ASSIGN_OR_RETURN(auto listener, Listener::Start(std::move(options)));
  server::ForwardLibraryLogs();
  server::LogInfo(
      absl::StrFormat("worker ready, listening on %s %s", listener->address(), security));
  signals.Wait();
  server::LogInfo("stopping once accepted batches are answered");
  listener.reset();
  server::LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace sennit::cli
