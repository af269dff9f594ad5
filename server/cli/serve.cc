#include <malloc.h>
#include <unistd.h>

#include <utility>

#include "graph/core/status.h"
#include "server/cli/commands.h"
#include "server/cli/stop_signals.h"
#include "server/library_log.h"
#include "server/log.h"

namespace sennit::cli {

absl::Status Serve(server::ServerOptions options, const LooseModels& loose) {
  const StopSignals signals;
  std::unique_ptr<LinkedRepository> links;
  if (!loose.files.empty()) {
    SENNIT_ASSIGN_OR_RETURN(links, LinkedRepository::Create(loose));
    options.repository.folders = {links->folder()};
    options.repository.temporary = true;
  }
  server::ForwardLibraryLogs();
  SENNIT_ASSIGN_OR_RETURN(const auto workers_output, server::ChildOutputLog::Start());
  // Keeps freed request buffers. glibc would give them back, and fault them in for the next
  // request: a quarter of the front end's time on images. These are the most it sets by itself.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  absl::Status outcome;
  const auto give_up = [&](const absl::Status& why) {
    outcome = why;
    kill(getpid(), SIGTERM);
  };
  SENNIT_ASSIGN_OR_RETURN(auto running, server::Server::Start(std::move(options), give_up));
  signals.Wait();
  server::LogInfo("stopping once accepted requests are answered");
  running.reset();
  server::LogInfo("stopped");
  return outcome;
}

}  // namespace sennit::cli
