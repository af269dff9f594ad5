// Decides what runs next, on which worker, and with how many cores.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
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
// that dies takes only one batch with it, or two if it has its own cores. Requests wait in their
// model's line until a worker can run its first stage. Then some of them become a job, which waits
// in a queue for each later stage.
//
// Whoever brings news (a request, an answer, a loss) also sends the batches and makes the callbacks
// that follow from it, after letting go of the lock. Its own thread only watches deadlines.
// Thread-safe. dispatcher.cc has the life of a request, dispatcher_batches.cc that of a batch, and
// dispatcher_workers.cc that of a worker.
class Dispatcher {
 public:
  Dispatcher(const SchedulerOptions& options, RegionPool& regions);

  // A model is removed only when it has no ticket.
  void AddModel(const QueuedModel& model);
  void RemoveModel(const QueuedModel& model);
  // Comes before the first ticket. Jobs under an earlier deployment start over. This call and the
  // next ignore a model that has been removed.
  void SetDeployment(const QueuedModel& model, std::shared_ptr<const Deployment> deployment);
  // While this is an error, the model's requests fail with it instead of waiting.
  void SetFailure(const QueuedModel& model, const absl::Status& failure);
  // Answers the ticket, sooner or later or at once.
  void Submit(const std::shared_ptr<Ticket>& ticket);

  struct WorkerLink {
    std::shared_ptr<Transport> transport;
    // Of a remote worker or a device's. 0 for one that shares the front end's cores.
    int own_cores = 0;
    // Called under the lock when a remote worker turns a batch away. It is closed by then.
    std::function<void()> on_refusal;
    // Only for a device's worker. Called under the lock when a batch fails through no fault of its
    // own. The batch waits for another worker, and this one is sent no more of the stage.
    std::function<void(PartitionId stage, const absl::Status& cause)> on_device_fault;
  };

  struct Activity {
    // That it has been sent and has not answered.
    int batches = 0;
    size_t pooled_bytes = 0;
  };

  // News from a worker's supervisor.
  void WorkerStarted(int worker, WorkerLink link);
  void StageLoaded(int worker, PartitionId stage);
  // These two send it no more of the stage, or of anything, and wait for what it has been sent.
  void Withdraw(int worker, PartitionId stage, const std::stop_token& stop);
  void Close(int worker, const std::stop_token& stop);
  // Undoes `Close`.
  void Reopen(int worker);
  void BatchDone(int worker, BatchId batch, absl::StatusOr<RunOutput> answer);
  // Its batches are queued again, one request at a time, unless that has happened too often.
  void WorkerLost(int worker, const WorkerLoss& loss);

  bool IsReady(const QueuedModel& model) const;
  size_t PendingRequests(const QueuedModel& model) const;
  Activity ActivityOf(int worker) const;
  bool accepting() const;

  // Refuses new tickets from now on, and waits at most `grace` for the others to be answered. Their
  // follow-ups are accepted meanwhile.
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
    // A worker faulted with it. From then on it has its worker to itself, so that blame is clear.
    bool suspect = false;
  };
  struct ModelQueues;
  struct StageQueue {
    // For the first stage, this includes what is due in the model's line.
    size_t size() const;
    // Only if something waits.
    bool next_is_new() const;
    const Ticket& next_ticket() const;
    Ticket::Rank next_rank() const { return next_ticket().rank(); }

    ModelQueues* model = nullptr;
    PartitionId id = 0;
    // In order of rank.
    std::deque<Task> tasks;
  };
  struct ModelQueues {
    std::shared_ptr<const Deployment> deployment;
    absl::Status failure;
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
    // 0 until it is sent.
    int cores = 0;
    Clock::time_point start;
  };
  struct Worker {
    bool has_own_cores() const { return link.own_cores > 0; }
    bool CanStartBatch(bool core_is_free) const;

    WorkerLink link;
    bool closed = false;
    std::set<PartitionId> loaded;
    // Oldest first.
    std::vector<Batch> running;
    size_t pooled_bytes = 0;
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
  void Wait(Piece piece, Effects& effects);
  void ForgetDeadlines(const std::shared_ptr<Ticket>& ticket);
  void TimeOut(const std::shared_ptr<Ticket>& ticket, Effects& effects);
  void Settle(const std::shared_ptr<Ticket>& ticket, const absl::Status& status, Effects& effects);
  void FailJob(const Job& job, const absl::Status& status, Effects& effects);
  void FailWaiting(ModelQueues& model, const absl::Status& status, Effects& effects);
  void DropUnwantedTasks(ModelQueues& model, Effects& effects);

  bool MayTakeNext(int worker, const StageQueue& queue) const;
  std::pair<int, StageQueue*> ChooseNext(bool core_is_free) const;
  Task StartJob(StageQueue& first_stage, size_t free_cores, Effects& effects);
  void StartBatches(Effects& effects);
  void Enqueue(Task task, Effects& effects);
  Batch TakeBatch(int worker, size_t position, Effects& effects);
  void FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer, Effects& effects);
  void FinishJob(Job& job, Effects& effects);
  void RetrySeparately(Job& job, Effects& effects);
  void RetryAfterLoss(Task task, const WorkerLoss& loss, bool alone, Effects& effects);
  void RetryOffDevice(Worker& worker, Task task, const absl::Status& cause, Effects& effects);
  void ForgetStages(const ModelQueues& model);

  const size_t max_pending_;
  const size_t max_pending_bytes_;
  Observer& observer_;
  RegionPool& regions_;

  mutable std::mutex mutex_;
  std::map<const QueuedModel*, ModelQueues> models_;
  std::map<PartitionId, StageQueue*> stages_;
  // By id.
  std::vector<Worker> workers_;
  std::condition_variable_any batch_ended_;
  int idle_cores_;
  BatchId last_batch_ = 0;
  // The most that a model had been served when it was chosen. One that was idle resumes from here.
  Clock::duration served_mark_{};
  bool accepting_ = true;
  bool accepting_follow_ups_ = true;
  // Tickets whose callback has not yet returned.
  size_t unanswered_ = 0;
  std::condition_variable all_answered_;
  // For tickets that have not started: their deadlines, and the ends of their waits for company.
  std::set<std::pair<Clock::time_point, std::shared_ptr<Ticket>>> deadlines_;
  std::condition_variable_any earlier_deadline_;
  std::jthread deadline_watcher_;
};

// What requests and loads are told from the start of shutdown.
absl::Status ShuttingDown();

}  // namespace sennit
