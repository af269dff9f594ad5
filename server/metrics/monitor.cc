#include "server/metrics/monitor.h"

#include "absl/strings/str_format.h"
#include "server/log.h"

namespace sennit::server {

void Monitor::OnWorkerReady(const WorkerInfo& worker) {
  LogInfo(absl::StrFormat("worker %d is ready (pid %d, backend %s)", worker.id, worker.pid,
                          worker.backend));
}

void Monitor::OnWorkerLost(const WorkerInfo& worker, const absl::Status& cause) {
  LogWarning(absl::StrFormat("lost worker %d with %d batch(es) running: %s", worker.id,
                             worker.running, cause.message()));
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

}  // namespace sennit::server
