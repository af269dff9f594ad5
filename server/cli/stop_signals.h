// How the commands that keep running are stopped.
#pragma once

#include <csignal>

namespace sennit::cli {

// SIGTERM and SIGINT. Must be made before any thread starts, so that only `Wait` receives them.
class StopSignals {
 public:
  StopSignals();

  // After it a second signal ends the process at once.
  void Wait() const;

 private:
  sigset_t signals_{};
};

}  // namespace sennit::cli
