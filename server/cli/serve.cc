#include <malloc.h>

#include <utility>

#include "graph/core/status.h"
#include "server/cli/commands.h"
#include "server/cli/stop_signals.h"
#include "server/log.h"

namespace sennit::cli {

absl::Status Serve(server::ServerOptions options) {
  const StopSignals signals;
  SENNIT_ASSIGN_OR_RETURN(auto running, server::Server::Start(std::move(options)));
  signals.Wait();
  server::LogInfo("stopping once accepted requests are answered");
  running.reset();
  server::LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace sennit::cli
