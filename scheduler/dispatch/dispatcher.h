// Decides what runs next, on which worker, and with how many cores.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "scheduler/dispatch/job.h"
#include "scheduler/dispatch/retry_budget.h"
#include "scheduler/dispatch/waiting_line.h"

namespace sennit {

// Work waits here and not at the workers: whichever replica is idle first takes it, and a worker
// that dies takes only one batch with it. Requests wait in their model's line until a worker can
// run its first stage. Then some of them become a job, which waits in a queue for each later stage.
//
// Whoever brings news (a request, an answer, a loss) also sends the batches and makes the callbacks
// that follow from it, after letting go of the lock. Its own thread only watches deadlines.
// Thread-safe. dispatcher.cc has the life of a request, and dispatcher_batches.cc that of a batch.
class Dispatcher {
 public:
  Dispatcher(const SchedulerOptions& options, RegionPool& regions);

  // A model is removed only when it has no ticket.
  void AddModel(const Deployment& model);
  void RemoveModel(const Deployment& model);
  // Answers the ticket, sooner or later or at once.
  void Submit(const std::shared_ptr<Ticket>& ticket);

  // News from a worker's supervisor. A stage of a model that has been removed is ignored.
  void WorkerStarted(int worker, std::shared_ptr<Transport> transport);
  // OK: the worker can run the stage until it is lost. An error: it cannot be made to, for now.
  // Requests fail, and do not wait, while that is so of all the stage's workers.
  void StageLoaded(int worker, const Deployment& model, size_t stage, const absl::Status& outcome);
  void BatchDone(int worker, BatchId batch, absl::StatusOr<RunOutput> answer);
  // Its batch is queued again, one request at a time, unless that has happened too often.
  void WorkerLost(int worker, const WorkerLoss& loss);

  bool IsReady(const Deployment& model) const;
  size_t PendingRequests(const Deployment& model) const;
  int RunningBatches(int worker) const;
  bool accepting() const;

  // Refuses new tickets from now on, and waits at most `grace` for the others to be answered.
  void Drain(std::chrono::milliseconds grace);
  // After `Drain`, once all workers are lost for good: fails what is left, and waits for callbacks.
  void FailRemaining();

 private:
  using Clock = Ticket::Clock;

  // One stage of one job.
  struct Task {
    std::shared_ptr<Job> job;
    size_t stage = 0;
    Clock::time_point queued;
    RetryBudget retries;
  };
  struct ModelQueues;
  struct StageQueue {
    // For the first stage, this includes the model's line.
    size_t size() const;
    // Only if something waits.
    bool next_is_new() const;
    Ticket::Rank next_rank() const;

    ModelQueues* model = nullptr;
    // In order of rank.
    std::deque<Task> tasks;
    // Why each of the stage's workers that has given up on it did so.
    std::map<int, absl::Status> failures;
  };
  struct ModelQueues {
    WaitingLine line;
    std::vector<StageQueue> stages;
    size_t pending = 0;
    size_t pending_bytes = 0;
    // The core time that its batches have had. Of the models with work, the least served is next.
    Clock::duration served{};
  };
  struct Batch {
    BatchId id = 0;
    Task task;
    int cores = 0;
    Clock::time_point start;
  };
  struct Worker {
    std::shared_ptr<Transport> transport;
    std::vector<StageQueue*> loaded;
    std::optional<Batch> running;
  };
  // What must not happen under the lock.
  struct Effects {
    struct Send {
      int worker = 0;
      std::shared_ptr<Transport> transport;
      Task task;
      RunOrder order;
    };

    std::vector<Send> sends;
    std::vector<std::shared_ptr<Ticket>> answers;
    // Only to be dropped, which may free much memory or the last hold on a model.
    std::vector<Tensor> spent;
    std::vector<std::shared_ptr<Job>> touched;
  };

  // Runs `change` under the lock, starts what can then start, and carries out the effects.
  void Update(absl::FunctionRef<void(Effects&)> change);
  void SendBatches(Effects& effects);
  void WatchDeadlines(const std::stop_token& stop);

  // These need the lock.
  absl::Status CheckRoom(const Ticket& ticket) const;
  absl::Status StageFailure(const Deployment& model, size_t stage) const;
  void Wait(Piece piece, Effects& effects);
  void ForgetDeadline(const std::shared_ptr<Ticket>& ticket);
  void Settle(const std::shared_ptr<Ticket>& ticket, const absl::Status& status, Effects& effects);
  void FailJob(const Job& job, const absl::Status& status, Effects& effects);
  void FailQueue(StageQueue& queue, const absl::Status& status, Effects& effects);
  void DropUnwantedTasks(ModelQueues& model, Effects& effects);

  std::pair<int, StageQueue*> ChooseNext() const;
  Task StartJob(StageQueue& first_stage, size_t free_cores, Effects& effects);
  void StartBatches(Effects& effects);
  void Enqueue(Task task, Effects& effects);
  Batch TakeBatch(int worker, Effects& effects);
  void FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer, Effects& effects);
  void FinishJob(Job& job, Effects& effects);
  void RetrySeparately(Job& job, Effects& effects);

  const size_t max_pending_;
  const size_t max_pending_bytes_;
  Observer& observer_;
  RegionPool& regions_;

  mutable std::mutex mutex_;
  std::map<const Deployment*, ModelQueues> models_;
  std::vector<Worker> workers_;
  int idle_cores_;
  BatchId last_batch_ = 0;
  // The most that a model had been served when it was chosen. One that was idle resumes from here.
  Clock::duration served_mark_{};
  bool accepting_ = true;
  // Tickets whose callback has not yet returned.
  size_t unanswered_ = 0;
  std::condition_variable all_answered_;
  // Of tickets that have not started.
  std::set<std::pair<Clock::time_point, std::shared_ptr<Ticket>>> deadlines_;
  std::condition_variable_any earlier_deadline_;
  std::jthread deadline_watcher_;
};

// What requests and loads are told from the start of shutdown.
absl::Status ShuttingDown();

}  // namespace sennit
