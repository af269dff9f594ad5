// What the server makes of the scheduler's events.
#pragma once

#include <compare>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "scheduler/observer.h"

namespace sennit::server {

// Logs workers' comings and goings, and counts the work of each partition on each worker.
class Monitor final : public Observer {
 public:
  struct Placement {
    auto operator<=>(const Placement&) const = default;

    std::string model;
    int partition = 0;
    int worker = 0;
  };

  struct Work {
    uint64_t batches = 0;
    std::chrono::nanoseconds compute{};
  };

  void OnWorkerReady(const WorkerInfo& worker) override;
  void OnWorkerLost(const WorkerInfo& worker, const absl::Status& cause) override;
  void OnBatchDone(const BatchReport& batch) override;

  std::map<Placement, Work> work() const;
  // Drops the counts of the models that `is_gone` names.
  void Forget(absl::FunctionRef<bool(const std::string&)> is_gone);
  // Waits until a worker has come or gone since the last call. False once `stop` is requested.
  bool WaitForWorkerChange(const std::stop_token& stop);

 private:
  void NoteWorkerChange();

  mutable std::mutex mutex_;
  std::condition_variable_any worker_changed_;
  bool unseen_change_ = false;
  std::map<Placement, Work> work_;
};

}  // namespace sennit::server
