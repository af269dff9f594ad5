// What the server makes of the scheduler's events.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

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

 private:
  mutable std::mutex mutex_;
  std::map<Placement, Work> work_;
};

}  // namespace sennit::server
