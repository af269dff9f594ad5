// The dispatcher's workers: how they come and go, and what becomes of their batches.
#include <algorithm>

#include "scheduler/dispatch/dispatcher.h"

namespace sennit {
namespace {

// A remote worker runs one batch at a time, on all its cores, while the next crosses the network.
// A device is alike. More would only take requests out of the line, where they can still merge or
// go elsewhere.
constexpr size_t kBatchesInFlight = kDeviceBatchesInFlight;

}  // namespace

bool Dispatcher::Worker::CanStartBatch(bool core_is_free) const {
  if (closed) return false;
  if (!has_own_cores()) return core_is_free && running.empty();
  return running.size() < kBatchesInFlight && (running.empty() || !running.front().task.suspect);
}

void Dispatcher::WorkerStarted(int worker, WorkerLink link) {
  const std::lock_guard lock(mutex_);
  if (worker >= std::ssize(workers_)) workers_.resize(worker + 1);
  workers_[worker] = {.link = std::move(link)};
}

void Dispatcher::StageLoaded(int worker, PartitionId stage) {
  Update([&](Effects& /*effects*/) { workers_[worker].loaded.insert(stage); });
}

void Dispatcher::Withdraw(int worker, PartitionId stage, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  workers_[worker].loaded.erase(stage);
  batch_ended_.wait(lock, stop, [&] {
    return std::ranges::none_of(workers_[worker].running, [&](const Batch& batch) {
      return batch.task.job->deployment().stages[batch.task.stage].id == stage;
    });
  });
}

void Dispatcher::Close(int worker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  workers_[worker].closed = true;
  batch_ended_.wait(lock, stop, [&] { return workers_[worker].running.empty(); });
}

void Dispatcher::Reopen(int worker) {
  Update([&](Effects& /*effects*/) { workers_[worker].closed = false; });
}

Dispatcher::Activity Dispatcher::ActivityOf(int worker) const {
  const std::lock_guard lock(mutex_);
  if (worker >= std::ssize(workers_)) return {};
  return {static_cast<int>(workers_[worker].running.size()), workers_[worker].pooled_bytes};
}

void Dispatcher::WorkerLost(int worker, const WorkerLoss& loss) {
  Update([&](Effects& effects) {
    if (worker >= std::ssize(workers_)) return;
    const bool alone = workers_[worker].running.size() == 1;
    while (!workers_[worker].running.empty()) {
      Task task = TakeBatch(worker, 0, effects).task;
      // A request cannot crash a sound driver.
      if (workers_[worker].link.on_device_fault && loss.faulted && task.suspect) {
        RetryOffDevice(workers_[worker], std::move(task), loss.cause, effects);
      } else {
        RetryAfterLoss(std::move(task), loss, alone, effects);
      }
    }
    workers_[worker] = {};
  });
}

void Dispatcher::RetryOffDevice(Worker& worker, Task task, const absl::Status& cause,
                                Effects& effects) {
  const PartitionId stage = task.job->deployment().stages[task.stage].id;
  if (worker.loaded.erase(stage) > 0) worker.link.on_device_fault(stage, cause);
  RetryAfterLoss(std::move(task), {.cause = cause}, false, effects);
}

// `alone`: the worker had no other batch.
void Dispatcher::RetryAfterLoss(Task task, const WorkerLoss& loss, bool alone, Effects& effects) {
  if (!task.job->wanted()) return;
  if (!loss.drained) {
    if (task.job->pieces().size() > 1) return RetrySeparately(*task.job, effects);
    task.suspect = task.suspect || loss.faulted;
    if (!task.retries.Spend(loss.faulted && alone)) {
      return FailJob(
          *task.job,
          Error(absl::StatusCode::kInternal,
                "this request was running each of the %d times that a worker was lost; last, %s",
                task.retries.losses(), loss.cause.message()),
          effects);
    }
  }
  task.queued = Clock::now();
  Enqueue(std::move(task), effects);
}

}  // namespace sennit
