#include "scheduler/observer.h"

#include <array>

namespace sennit {

std::string_view ToString(WorkerState state) {
  constexpr std::array kNames = {"starting", "ready", "restarting", "unreachable", "draining"};
  return kNames.at(static_cast<size_t>(state));
}

}  // namespace sennit
