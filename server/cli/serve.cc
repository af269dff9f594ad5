#include <malloc.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "graph/core/status.h"
#include "server/cli/commands.h"
#include "server/log.h"

namespace sennit::cli {

absl::Status Serve(server::ServerOptions options) {
  // Blocked before any thread starts, so that only `sigwait` receives them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // A closed log or a hasty scraper is no reason to stop serving.
  std::signal(SIGPIPE, SIG_IGN);
  // Keeps freed request buffers. glibc would give them back, and fault them in for the next
  // request: a quarter of the front end's time on images. These are the most it sets by itself.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);

  SENNIT_ASSIGN_OR_RETURN(auto running, server::Server::Start(std::move(options)));
  int received = 0;
  sigwait(&stop_signals, &received);
  server::LogInfo("stopping once accepted requests are answered");
  // A second signal ends the process at once. The default action would not, in PID 1.
  for (const int number : {SIGTERM, SIGINT}) {
    std::signal(number, [](int second) { std::_Exit(128 + second); });
  }
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  running.reset();
  server::LogInfo("stopped");
  return absl::OkStatus();
}

}  // namespace sennit::cli
