#include "server/metrics/monitor.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "server/log.h"

namespace sennit::server {

void Monitor::OnWorkerReady(const WorkerInfo& worker) {
  LogInfo(absl::StrFormat("worker %d is ready (pid %d, backend %s)", worker.id, worker.pid,
                          worker.backend));
  NoteWorkerChange();
}

void Monitor::OnWorkerLost(const WorkerInfo& worker, const absl::Status& cause) {
  LogWarning(absl::StrFormat("lost worker %d with %d batch(es) running: %s", worker.id,
                             worker.running, cause.message()));
  NoteWorkerChange();
}

void Monitor::OnBatchDone(const BatchReport& batch) {
  const std::lock_guard lock(mutex_);
  Work& work = work_[{std::string(batch.model), batch.partition, batch.worker}];
  ++work.batches;
  work.compute += batch.compute;
}

std::map<Monitor::Placement, Monitor::Work> Monitor::work() const {
  const std::lock_guard lock(mutex_);
  return work_;
}

void Monitor::Forget(absl::FunctionRef<bool(const std::string&)> is_gone) {
  const std::lock_guard lock(mutex_);
  std::erase_if(work_, [&](const auto& entry) { return is_gone(entry.first.model); });
}

bool Monitor::WaitForWorkerChange(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  worker_changed_.wait(lock, stop, [&] { return std::exchange(unseen_change_, false); });
  return !stop.stop_requested();
}

void Monitor::NoteWorkerChange() {
  const std::lock_guard lock(mutex_);
  unseen_change_ = true;
  worker_changed_.notify_all();
}

}  // namespace sennit::server
