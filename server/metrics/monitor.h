// What the server makes of the scheduler's events.
#pragma once

#include <compare>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>

#include "scheduler/observer.h"
#include "server/metrics/statistics.h"

namespace sennit::server {

// Logs workers' comings and goings, and counts the work of each partition on each worker.
class Monitor final : public Observer {
 public:
  struct Partition {
    auto operator<=>(const Partition&) const = default;

    std::string model;
    int index = 0;
  };

  // Histograms for each worker would multiply the series.
  struct Work {
    SecondsHistogram compute;
    SecondsHistogram transfer;
    std::map<int, Statistics::Tally> by_worker;
  };

  void OnWorkerReady(const WorkerInfo& worker) override;
  void OnWorkerLost(const WorkerInfo& worker, const absl::Status& cause) override;
  void OnWorkerLeft(const WorkerInfo& worker) override;
  void OnWorkerUnreachable(const WorkerInfo& worker, const absl::Status& cause) override;
  void OnLookupFailed(const absl::Status& cause) override;
  void OnNoDevice(const absl::Status& cause) override;
  void OnModelLeftDevice(std::string_view model, const absl::Status& cause) override;
  void OnModelRefused(std::string_view model, int worker, const absl::Status& cause) override;
  void OnModelAvailability(std::string_view model, const absl::Status& status) override;
  void OnReadinessChange() override;
  void OnBatchDone(const BatchReport& batch) override;

  std::map<Partition, Work> work() const;
  // Drops the counts of other models.
  void KeepOnly(const std::set<std::string>& models);
  // Each waits until that has happened since it last returned, and is for one thread. False once
  // `stop` is requested.
  bool WaitForReadinessChange(const std::stop_token& stop) { return Await(unseen_change_, stop); }
  bool WaitForRemoteWorker(const std::stop_token& stop) { return Await(unseen_join_, stop); }

 private:
  void Raise(bool& flag);
  bool Await(bool& flag, const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any raised_;
  bool unseen_change_ = false;
  bool unseen_join_ = false;
  std::map<Partition, Work> work_;
};

}  // namespace sennit::server
