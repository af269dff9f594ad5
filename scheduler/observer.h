// What the scheduler tells the outside world, for metrics and logs.
#pragma once

#include <chrono>
#include <cstddef>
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
  // Remote, and not connected.
  kUnreachable,
  // Remote, and finishing its batches before it leaves.
  kDraining,
};

// "starting", "ready", "restarting", "unreachable" or "draining".
std::string_view ToString(WorkerState state);

struct WorkerInfo {
  // From 0. A restarted worker keeps its id. That of a remote one that left is used again.
  int id = 0;
  // 0 while there is no process.
  int pid = 0;
  std::string backend;
  WorkerState state = WorkerState::kStarting;
  int64_t restarts = 0;
  // Batches that it has been sent and has not answered.
  int running = 0;
  // "IP:PORT". Empty for a local worker.
  std::string address;
  // The name of a local worker's OpenCL device, if it has one.
  std::string device;
  // The working memory that it keeps for runs, as of its last answer.
  size_t pooled_bytes = 0;
};

// One run of one partition on one worker.
struct BatchReport {
  std::string_view model;
  int partition = 0;
  int worker = 0;
  int requests = 0;
  // A request that cannot share a run counts as one.
  int64_t rows = 0;
  int threads = 0;
  std::chrono::nanoseconds compute{};
  // The rest of its round trip: joining its inputs, and the way to the worker and back.
  std::chrono::nanoseconds transfer{};
};

// Called on any thread, perhaps under the scheduler's lock: return quickly and never call back.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void OnWorkerReady(const WorkerInfo& /*worker*/) {}
  // `worker.running` batches were lost with it.
  virtual void OnWorkerLost(const WorkerInfo& /*worker*/, const absl::Status& /*cause*/) {}
  // A remote worker has drained.
  virtual void OnWorkerLeft(const WorkerInfo& /*worker*/) {}
  // Attempts go on, for both. Only the first failure in a row with the same cause is reported.
  virtual void OnWorkerUnreachable(const WorkerInfo& /*worker*/, const absl::Status& /*cause*/) {}
  virtual void OnLookupFailed(const absl::Status& /*cause*/) {}
  // At the start: under "auto" there is no GPU, or one cannot be used.
  virtual void OnNoDevice(const absl::Status& /*cause*/) {}
  // It goes on without that device: on another, or else on the CPU.
  virtual void OnModelLeftDevice(std::string_view /*model*/, const absl::Status& /*cause*/) {}
  // The model goes on without that worker, if it can.
  virtual void OnModelRefused(std::string_view /*model*/, int /*worker*/,
                              const absl::Status& /*cause*/) {}
  // OK: a loaded model can run again. An error: a part of it has no worker, and none can take it.
  virtual void OnModelAvailability(std::string_view /*model*/, const absl::Status& /*status*/) {}
  // `Scheduler::ready` may have changed.
  virtual void OnReadinessChange() {}
  virtual void OnBatchDone(const BatchReport& /*batch*/) {}
};

}  // namespace sennit
