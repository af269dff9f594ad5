#include "scheduler/dispatch/dispatcher.h"

#include <algorithm>
#include <tuple>

namespace sennit {

// What must not happen under the lock.
struct Dispatcher::Effects {
  struct Send {
    int worker = 0;
    std::shared_ptr<Transport> transport;
    RunOrder order;
  };

  std::vector<Send> sends;
  std::vector<std::shared_ptr<Job>> answers;
  // Only to be dropped, which may free much memory or the last hold on a model.
  std::vector<Tensor> spent;
  std::vector<std::shared_ptr<Job>> touched;
};

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

Dispatcher::Dispatcher(size_t workers, int cores, size_t max_pending, Observer& observer)
    : max_pending_(max_pending), observer_(observer), workers_(workers), idle_cores_(cores) {}

void Dispatcher::AddModel(const Deployment& model) {
  const std::lock_guard lock(mutex_);
  models_[&model].stages = std::vector<StageQueue>(model.stages.size());
}

void Dispatcher::RemoveModel(const Deployment& model) {
  const std::lock_guard lock(mutex_);
  for (StageQueue& queue : models_.at(&model).stages) {
    for (Worker& worker : workers_) std::erase(worker.loaded, &queue);
  }
  models_.erase(&model);
}

void Dispatcher::Submit(const std::shared_ptr<Job>& job) {
  absl::Status refusal;
  Update([&](Effects& effects) {
    ModelQueues& model = models_.at(&job->model());
    if (!accepting_) {
      refusal = ShuttingDown();
    } else if (model.pending >= max_pending_) {
      refusal = Error(absl::StatusCode::kResourceExhausted,
                      "the queue of model '%s' is full: %d requests are waiting for an answer",
                      job->model().name, model.pending);
    } else {
      ++model.pending;
      ++unanswered_;
      Advance(job, effects);
    }
  });
  if (refusal.ok()) return;
  job->Settle(refusal);
  job->Answer();
}

void Dispatcher::WorkerStarted(int worker, std::shared_ptr<Transport> transport) {
  const std::lock_guard lock(mutex_);
  workers_[worker].transport = std::move(transport);
}

void Dispatcher::StageLoaded(int worker, const Deployment& model, size_t stage,
                             const absl::Status& outcome) {
  Update([&](Effects& effects) {
    const auto found = models_.find(&model);
    if (found == models_.end()) return;
    StageQueue& queue = found->second.stages[stage];
    if (outcome.ok()) {
      queue.failures.erase(worker);
      workers_[worker].loaded.push_back(&queue);
      return;
    }
    queue.failures[worker] =
        Error(absl::StatusCode::kUnavailable, "no worker can run model '%s': %s", model.name,
              outcome.message());
    if (queue.failures.size() == model.stages[stage].workers.size()) {
      FailQueue(queue, queue.failures[worker], effects);
    }
  });
}

void Dispatcher::BatchDone(int worker, BatchId batch, absl::StatusOr<RunOutput> answer) {
  Update([&](Effects& effects) { FinishBatch(worker, batch, std::move(answer), effects); });
}

void Dispatcher::WorkerLost(int worker, const WorkerLoss& loss) {
  Update([&](Effects& effects) {
    workers_[worker].transport = nullptr;
    workers_[worker].loaded.clear();
    if (!workers_[worker].running) return;
    Task task = TakeBatch(worker, effects).task;
    if (task.retries.Spend(loss.faulted)) {
      task.queued = Job::Clock::now();
      return Enqueue(std::move(task), effects);
    }
    Settle(task.job,
           Error(absl::StatusCode::kInternal,
                 "this request was running each of the %d times that a worker was lost; last, %s",
                 task.retries.losses(), loss.cause.message()),
           effects);
  });
}

bool Dispatcher::IsReady(const Deployment& model) const {
  const std::lock_guard lock(mutex_);
  const std::vector<StageQueue>& stages = models_.at(&model).stages;
  return accepting_ && std::all_of(stages.begin(), stages.end(), [&](const StageQueue& queue) {
           return std::any_of(workers_.begin(), workers_.end(), [&](const Worker& worker) {
             return std::count(worker.loaded.begin(), worker.loaded.end(), &queue) > 0;
           });
         });
}

size_t Dispatcher::PendingRequests(const Deployment& model) const {
  const std::lock_guard lock(mutex_);
  return models_.at(&model).pending;
}

int Dispatcher::RunningBatches(int worker) const {
  const std::lock_guard lock(mutex_);
  return workers_[worker].running ? 1 : 0;
}

bool Dispatcher::accepting() const {
  const std::lock_guard lock(mutex_);
  return accepting_;
}

void Dispatcher::Drain(std::chrono::milliseconds grace) {
  std::unique_lock lock(mutex_);
  accepting_ = false;
  all_answered_.wait_for(lock, grace, [&] { return unanswered_ == 0; });
}

void Dispatcher::FailRemaining() {
  Update([&](Effects& effects) {
    for (auto& [deployment, model] : models_) {
      for (StageQueue& queue : model.stages) FailQueue(queue, ShuttingDown(), effects);
    }
  });
  std::unique_lock lock(mutex_);
  all_answered_.wait(lock, [&] { return unanswered_ == 0; });
}

void Dispatcher::Update(absl::FunctionRef<void(Effects&)> change) {
  Effects effects;
  std::unique_lock lock(mutex_);
  change(effects);
  StartBatches(effects);
  lock.unlock();

  // Sends come first, so that workers do not wait for callbacks.
  effects.spent.clear();
  while (!effects.sends.empty()) {
    for (Effects::Send& send : std::exchange(effects.sends, {})) {
      const BatchId batch = send.order.batch;
      const absl::Status sent = send.transport->Run(std::move(send.order));
      if (sent.ok()) continue;
      const std::lock_guard relock(mutex_);
      FinishBatch(send.worker, batch, sent, effects);
      StartBatches(effects);
    }
  }
  if (effects.answers.empty()) return;
  for (const std::shared_ptr<Job>& job : effects.answers) job->Answer();
  lock.lock();
  unanswered_ -= effects.answers.size();
  if (unanswered_ == 0) all_answered_.notify_all();
  lock.unlock();
}

void Dispatcher::Advance(const std::shared_ptr<Job>& job, Effects& effects) {
  if (job->finished()) return Settle(job, absl::OkStatus(), effects);
  for (const size_t stage : job->TakeRunnableStages()) {
    Enqueue({.job = job, .stage = stage, .queued = Job::Clock::now()}, effects);
  }
}

void Dispatcher::Enqueue(Task task, Effects& effects) {
  if (task.job->settled()) return;
  const Deployment& model = task.job->model();
  StageQueue& queue = models_.at(&model).stages[task.stage];
  if (queue.failures.size() == model.stages[task.stage].workers.size()) {
    return Settle(task.job, queue.failures.begin()->second, effects);
  }
  const auto older = std::find_if(queue.tasks.rbegin(), queue.tasks.rend(), [&](const Task& other) {
    return other.job->arrival() <= task.job->arrival();
  });
  queue.tasks.insert(older.base(), std::move(task));
}

void Dispatcher::Settle(const std::shared_ptr<Job>& job, const absl::Status& status,
                        Effects& effects) {
  if (job->settled()) return;
  job->Settle(status);
  effects.answers.push_back(job);
  ModelQueues& model = models_.at(&job->model());
  --model.pending;
  if (status.ok()) return;
  for (StageQueue& queue : model.stages) {
    std::erase_if(queue.tasks, [&](const Task& task) { return task.job == job; });
  }
}

void Dispatcher::FailQueue(StageQueue& queue, const absl::Status& status, Effects& effects) {
  for (const Task& task : std::exchange(queue.tasks, {})) Settle(task.job, status, effects);
}

void Dispatcher::FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer,
                             Effects& effects) {
  if (!workers_[worker].running || workers_[worker].running->id != batch) return;
  const Batch finished = TakeBatch(worker, effects);
  const Task& task = finished.task;
  if (task.job->settled()) return;
  if (!answer.ok()) return Settle(task.job, answer.status(), effects);
  const Deployment& model = task.job->model();
  if (answer->outputs.size() != model.stages[task.stage].partition.outputs.size()) {
    return Settle(task.job, absl::InternalError("the worker's answer lacks outputs"), effects);
  }
  observer_.OnBatchDone({.model = model.name,
                         .partition = static_cast<int>(task.stage),
                         .worker = worker,
                         .requests = 1,
                         .threads = finished.cores,
                         .compute = answer->compute});
  task.job->timings().compute += answer->compute;
  task.job->FinishStage(task.stage, std::move(answer->outputs), effects.spent);
  Advance(task.job, effects);
}

Dispatcher::Batch Dispatcher::TakeBatch(int worker, Effects& effects) {
  Batch batch = std::exchange(workers_[worker].running, std::nullopt).value();
  idle_cores_ += batch.cores;
  effects.touched.push_back(batch.task.job);
  return batch;
}

// The oldest request that an idle worker can take, on the worker for which least else is waiting.
// No queue if there is none.
std::pair<int, Dispatcher::StageQueue*> Dispatcher::ChooseNext() const {
  std::pair<int, StageQueue*> choice;
  std::pair<Job::Clock::time_point, size_t> best;
  for (int id = 0; id < std::ssize(workers_); ++id) {
    if (workers_[id].running) continue;
    size_t depth = 0;
    for (const StageQueue* queue : workers_[id].loaded) depth += queue->tasks.size();
    if (depth == 0) continue;
    for (StageQueue* queue : workers_[id].loaded) {
      if (queue->tasks.empty()) continue;
      const std::pair rank(queue->tasks.front().job->arrival(), depth);
      if (choice.second != nullptr && rank >= best) continue;
      best = rank;
      choice = {id, queue};
    }
  }
  return choice;
}

// Starts as many batches as there are idle cores and workers for, and divides the cores among them.
void Dispatcher::StartBatches(Effects& effects) {
  absl::InlinedVector<int, 4> starting;
  while (std::ssize(starting) < idle_cores_) {
    const auto [worker, queue] = ChooseNext();
    if (queue == nullptr) break;
    workers_[worker].running = Batch{.id = ++last_batch_, .task = std::move(queue->tasks.front())};
    queue->tasks.pop_front();
    starting.push_back(worker);
  }

  auto left = static_cast<int>(starting.size());
  for (const int worker : starting) {
    Batch& batch = workers_[worker].running.value();
    batch.cores = (idle_cores_ + left - 1) / left;
    idle_cores_ -= batch.cores;
    --left;
    Job& job = *batch.task.job;
    job.timings().queue += Job::Clock::now() - batch.task.queued;
    effects.sends.push_back({.worker = worker,
                             .transport = workers_[worker].transport,
                             .order = {.batch = batch.id,
                                       .partition = job.model().stages[batch.task.stage].id,
                                       .threads = batch.cores,
                                       .inputs = job.InputsOf(batch.task.stage)}});
  }
}

}  // namespace sennit
