// What the scheduler tells the outside world, for metrics and logs.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace sennit {

enum class WorkerState : uint8_t {
  // Starting, or loading its partitions again.
  kStarting,
  kReady,
  // Lost, and waiting to be started again.
  kRestarting,
};

// "starting", "ready" or "restarting".
std::string_view ToString(WorkerState state);

struct WorkerInfo {
  // From 0. A restarted worker keeps its id.
  int id = 0;
  // 0 while there is no process.
  int pid = 0;
  std::string backend;
  WorkerState state = WorkerState::kStarting;
  int64_t restarts = 0;
  // Batches that it has been sent and has not answered.
  int running = 0;
};

// One run of one partition on one worker.
struct BatchReport {
  std::string_view model;
  int partition = 0;
  int worker = 0;
  int requests = 0;
  int threads = 0;
  std::chrono::nanoseconds compute{};
};

// Called on any thread, perhaps under the scheduler's lock: return quickly and never call back.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnWorkerReady(const WorkerInfo& /*worker*/) {}
  // `worker.running` batches were lost with it.
  virtual void OnWorkerLost(const WorkerInfo& /*worker*/, const absl::Status& /*cause*/) {}
  virtual void OnBatchDone(const BatchReport& /*batch*/) {}
};

}  // namespace sennit
