// Makes a blocking call again and again, in a closed or an open loop, and times it.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace sennit::cli {

struct LoadPlan {
  // Each is a thread. Twice what a server queues for one model, so that refusals can be reached.
  static constexpr int kMostClients = 2048;

  double seconds = 10;
  // Calls a second. 0 for a closed loop, in which a client calls as soon as it has an answer.
  double rate = 0;
  // The most calls in flight. 0: one in a closed loop, and `kMostClients` in an open one.
  int clients = 0;
};

struct LoadOutcome {
  // Until the last answer.
  std::chrono::duration<double> elapsed{};
  // Of the calls that succeeded, from when each was due. Sorted.
  std::vector<std::chrono::nanoseconds> latencies;
  // RESOURCE_EXHAUSTED.
  int64_t refused = 0;
  int64_t failed = 0;
  // DEADLINE_EXCEEDED.
  int64_t late = 0;
  // Due before the end, but not begun by then.
  int64_t unsent = 0;
  absl::Status first_error;
};

// `call` is made on many threads at once.
LoadOutcome GenerateLoad(const LoadPlan& plan, absl::FunctionRef<absl::Status()> call);

}  // namespace sennit::cli
