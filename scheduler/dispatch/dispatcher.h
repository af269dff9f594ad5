// Decides what runs next, on which worker, and with how many cores.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "scheduler/dispatch/job.h"
#include "scheduler/dispatch/retry_budget.h"

namespace sennit {

// Work waits here, in one queue for each stage, and not at the workers: whichever replica is idle
// first takes it, and a worker that dies takes only one batch with it.
//
// It has no thread of its own. Whoever brings news (a request, an answer, a loss) also sends the
// batches and makes the callbacks that follow from it, after letting go of the lock. Thread-safe.
class Dispatcher {
 public:
  Dispatcher(size_t workers, int cores, size_t max_pending, Observer& observer);

  // A model is removed only when it has no job.
  void AddModel(const Deployment& model);
  void RemoveModel(const Deployment& model);
  // Answers the job, sooner or later or at once.
  void Submit(const std::shared_ptr<Job>& job);

  // News from a worker's supervisor. A stage of a model that has been removed is ignored.
  void WorkerStarted(int worker, std::shared_ptr<Transport> transport);
  // OK: the worker can run the stage until it is lost. An error: it cannot be made to, for now.
  // Requests fail, and do not wait, while that is so of all the stage's workers.
  void StageLoaded(int worker, const Deployment& model, size_t stage, const absl::Status& outcome);
  void BatchDone(int worker, BatchId batch, absl::StatusOr<RunOutput> answer);
  // Its batch is queued again, unless that has happened too often.
  void WorkerLost(int worker, const WorkerLoss& loss);

  bool IsReady(const Deployment& model) const;
  size_t PendingRequests(const Deployment& model) const;
  int RunningBatches(int worker) const;
  bool accepting() const;

  // Refuses new jobs from now on, and waits at most `grace` for the others to be answered.
  void Drain(std::chrono::milliseconds grace);
  // After `Drain`, once all workers are lost for good: fails what is left, and waits for callbacks.
  void FailRemaining();

 private:
  // One stage of one job.
  struct Task {
    std::shared_ptr<Job> job;
    size_t stage = 0;
    Job::Clock::time_point queued;
    RetryBudget retries;
  };
  struct StageQueue {
    // In the order in which their jobs arrived.
    std::deque<Task> tasks;
    // Why each of the stage's workers that has given up on it did so.
    std::map<int, absl::Status> failures;
  };
  struct ModelQueues {
    std::vector<StageQueue> stages;
    size_t pending = 0;
  };
  struct Batch {
    BatchId id = 0;
    Task task;
    int cores = 0;
  };
  struct Worker {
    std::shared_ptr<Transport> transport;
    std::vector<StageQueue*> loaded;
    std::optional<Batch> running;
  };
  struct Effects;

  // Runs `change` under the lock, starts what can then start, and carries out the effects.
  void Update(absl::FunctionRef<void(Effects&)> change);

  // These need the lock.
  void Advance(const std::shared_ptr<Job>& job, Effects& effects);
  void Enqueue(Task task, Effects& effects);
  void Settle(const std::shared_ptr<Job>& job, const absl::Status& status, Effects& effects);
  void FailQueue(StageQueue& queue, const absl::Status& status, Effects& effects);
  void FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer, Effects& effects);
  Batch TakeBatch(int worker, Effects& effects);
  std::pair<int, StageQueue*> ChooseNext() const;
  void StartBatches(Effects& effects);

  const size_t max_pending_;
  Observer& observer_;

  mutable std::mutex mutex_;
  std::map<const Deployment*, ModelQueues> models_;
  std::vector<Worker> workers_;
  int idle_cores_;
  BatchId last_batch_ = 0;
  bool accepting_ = true;
  // Jobs whose callback has not yet returned.
  size_t unanswered_ = 0;
  std::condition_variable all_answered_;
};

// What requests and loads are told from the start of shutdown.
absl::Status ShuttingDown();

}  // namespace sennit
