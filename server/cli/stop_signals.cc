#include "server/cli/stop_signals.h"

#include <cstdlib>
#include <initializer_list>

namespace sennit::cli {

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGTERM);
  sigaddset(&signals_, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  // A closed log or a hasty scraper is no reason to stop serving.
  std::signal(SIGPIPE, SIG_IGN);
}

void StopSignals::Wait() const {
  int received = 0;
  sigwait(&signals_, &received);
  // The default action would do nothing in PID 1.
  for (const int number : {SIGTERM, SIGINT}) {
    std::signal(number, [](int second) { std::_Exit(128 + second); });
  }
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
}

}  // namespace sennit::cli
