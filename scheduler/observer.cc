#include "scheduler/observer.h"

namespace sennit {

std::string_view ToString(WorkerState state) {
  if (state == WorkerState::kReady) return "ready";
  return state == WorkerState::kStarting ? "starting" : "restarting";
}

}  // namespace sennit
