#include "server/metrics/monitor.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "server/log.h"

namespace sennit::server {
namespace {

std::string NameOf(const WorkerInfo& worker) {
  return absl::StrFormat("worker %d%s%s", worker.id, worker.address.empty() ? "" : " at ",
                         worker.address);
}

}  // namespace

void Monitor::OnWorkerReady(const WorkerInfo& worker) {
  LogInfo(absl::StrFormat("%s is ready (pid %d, backend %s%s%s)", NameOf(worker), worker.pid,
                          worker.backend, worker.device.empty() ? "" : " on ", worker.device));
  if (!worker.address.empty()) Raise(unseen_join_);
}

void Monitor::OnWorkerLost(const WorkerInfo& worker, const absl::Status& cause) {
  LogWarning(absl::StrFormat("lost %s with %d batch(es) running: %s", NameOf(worker),
                             worker.running, cause.message()));
}

void Monitor::OnWorkerLeft(const WorkerInfo& worker) { LogInfo(NameOf(worker) + " has drained"); }

void Monitor::OnWorkerUnreachable(const WorkerInfo& worker, const absl::Status& cause) {
  LogWarning(absl::StrFormat("cannot use %s: %s", NameOf(worker), cause.message()));
}

void Monitor::OnLookupFailed(const absl::Status& cause) {
  LogWarning(std::string(cause.message()));
}

void Monitor::OnNoDevice(const absl::Status& cause) {
  const std::string message = absl::StrFormat("going on without a GPU: %s", cause.message());
  absl::IsNotFound(cause) ? LogInfo(message) : LogWarning(message);
}

void Monitor::OnModelLeftDevice(std::string_view model, const absl::Status& cause) {
  LogWarning(absl::StrFormat("'%s' goes on without an OpenCL device: %s", model, cause.message()));
}

void Monitor::OnModelRefused(std::string_view model, int worker, const absl::Status& cause) {
  LogWarning(absl::StrFormat("worker %d refused '%s': %s", worker, model, cause.message()));
}

void Monitor::OnModelAvailability(std::string_view model, const absl::Status& status) {
  OnReadinessChange();
  if (status.ok()) return LogInfo(absl::StrFormat("'%s' can run again", model));
  LogWarning(absl::StrFormat("'%s' cannot run: %s", model, status.message()));
}

void Monitor::OnReadinessChange() { Raise(unseen_change_); }

void Monitor::OnBatchDone(const BatchReport& batch) {
  const std::lock_guard lock(mutex_);
  Work& work = work_[{std::string(batch.model), batch.partition}];
  work.compute.Add(Seconds(batch.compute));
  work.transfer.Add(Seconds(batch.transfer));
  work.by_worker[batch.worker].Add(batch.compute);
}

std::map<Monitor::Partition, Monitor::Work> Monitor::work() const {
  const std::lock_guard lock(mutex_);
  return work_;
}

void Monitor::KeepOnly(const std::set<std::string>& models) {
  const std::lock_guard lock(mutex_);
  std::erase_if(work_, [&](const auto& entry) { return !models.contains(entry.first.model); });
}

bool Monitor::Await(bool& flag, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  raised_.wait(lock, stop, [&] { return std::exchange(flag, false); });
  return !stop.stop_requested();
}

void Monitor::Raise(bool& flag) {
  const std::lock_guard lock(mutex_);
  flag = true;
  raised_.notify_all();
}

}  // namespace sennit::server
