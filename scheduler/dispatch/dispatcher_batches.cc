// The dispatcher's batches: which one starts where, and what follows when it ends.
#include <algorithm>
#include <tuple>

#include "scheduler/dispatch/dispatcher.h"

namespace sennit {

size_t Dispatcher::StageQueue::size() const {
  return tasks.size() + (this == &model->stages.front() ? model->line.size() : 0);
}

bool Dispatcher::StageQueue::next_is_new() const {
  return tasks.empty() ||
         (size() > tasks.size() && model->line.front().rank() < tasks.front().job->rank());
}

Ticket::Rank Dispatcher::StageQueue::next_rank() const {
  return next_is_new() ? model->line.front().rank() : tasks.front().job->rank();
}

// The most urgent work of the least served model that an idle worker can take, on the worker for
// which least else is waiting. No queue if there is none.
std::pair<int, Dispatcher::StageQueue*> Dispatcher::ChooseNext() const {
  std::pair<int, StageQueue*> choice;
  std::tuple<Clock::duration, Ticket::Rank, size_t> best;
  for (int id = 0; id < std::ssize(workers_); ++id) {
    if (workers_[id].running) continue;
    size_t depth = 0;
    for (const StageQueue* queue : workers_[id].loaded) depth += queue->size();
    if (depth == 0) continue;
    for (StageQueue* queue : workers_[id].loaded) {
      if (queue->size() == 0) continue;
      const std::tuple rank(queue->model->served, queue->next_rank(), depth);
      if (choice.second != nullptr && rank >= best) continue;
      best = rank;
      choice = {id, queue};
    }
  }
  return choice;
}

// Makes a job of requests from the line, and returns its first stage.
Dispatcher::Task Dispatcher::StartJob(StageQueue& first_stage, size_t free_cores,
                                      Effects& effects) {
  const size_t replicas = std::ranges::count_if(workers_, [&](const Worker& worker) {
    return !worker.running && std::ranges::count(worker.loaded, &first_stage) > 0;
  });
  // Stages overlap only if each has a job to work on.
  ModelQueues& model = *first_stage.model;
  const size_t takers = std::min(replicas, free_cores) * model.stages.size();
  const auto job = std::make_shared<Job>(model.line.TakeBatch(takers));
  for (const Piece& piece : job->pieces()) {
    piece.ticket->Start();
    ForgetDeadline(piece.ticket);
  }
  const Clock::time_point now = Clock::now();
  for (const size_t stage : job->TakeRunnableStages()) {
    if (stage != 0) Enqueue({.job = job, .stage = stage, .queued = now}, effects);
  }
  return {.job = job, .queued = now};
}

// Starts as many batches as there are idle cores and workers for, and divides the cores among them.
void Dispatcher::StartBatches(Effects& effects) {
  absl::InlinedVector<int, 4> starting;
  while (std::ssize(starting) < idle_cores_) {
    const auto [worker, queue] = ChooseNext();
    if (queue == nullptr) break;
    served_mark_ = std::max(served_mark_, queue->model->served);
    Batch batch{.id = ++last_batch_};
    if (queue->next_is_new()) {
      batch.task = StartJob(*queue, idle_cores_ - starting.size(), effects);
    } else {
      batch.task = std::move(queue->tasks.front());
      queue->tasks.pop_front();
    }
    workers_[worker].running = std::move(batch);
    starting.push_back(worker);
  }

  auto left = static_cast<int>(starting.size());
  for (const int worker : starting) {
    Batch& batch = workers_[worker].running.value();
    batch.cores = (idle_cores_ + left - 1) / left;
    batch.start = Clock::now();
    idle_cores_ -= batch.cores;
    --left;
    Job& job = *batch.task.job;
    job.timings().queue += batch.start - batch.task.queued;
    effects.sends.push_back({.worker = worker,
                             .transport = workers_[worker].transport,
                             .task = batch.task,
                             .order = {.batch = batch.id,
                                       .partition = job.model().stages[batch.task.stage].id,
                                       .threads = batch.cores,
                                       .inputs = job.InputsOf(batch.task.stage)}});
  }
}

void Dispatcher::SendBatches(Effects& effects) {
  while (!effects.sends.empty()) {
    for (Effects::Send& send : std::exchange(effects.sends, {})) {
      const BatchId batch = send.order.batch;
      effects.touched.push_back(send.task.job);
      absl::Status sent =
          send.task.job->AddModelInputs(send.task.stage, regions_, send.order.inputs);
      if (sent.ok()) sent = send.transport->Run(std::move(send.order));
      if (sent.ok()) continue;
      const std::lock_guard lock(mutex_);
      FinishBatch(send.worker, batch, sent, effects);
      StartBatches(effects);
    }
  }
}

void Dispatcher::Enqueue(Task task, Effects& effects) {
  if (!task.job->wanted()) return;
  const Deployment& model = task.job->model();
  const absl::Status failure = StageFailure(model, task.stage);
  if (!failure.ok()) return FailJob(*task.job, failure, effects);
  std::deque<Task>& tasks = models_.at(&model).stages[task.stage].tasks;
  const auto rank = [](const Task& other) { return other.job->rank(); };
  const auto place = std::ranges::upper_bound(tasks, rank(task), {}, rank);
  tasks.insert(place, std::move(task));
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
    if (!task.job->wanted()) return;
    if (task.job->pieces().size() > 1) return RetrySeparately(*task.job, effects);
    if (task.retries.Spend(loss.faulted)) {
      task.queued = Clock::now();
      return Enqueue(std::move(task), effects);
    }
    FailJob(*task.job,
            Error(absl::StatusCode::kInternal,
                  "this request was running each of the %d times that a worker was lost; last, %s",
                  task.retries.losses(), loss.cause.message()),
            effects);
  });
}

Dispatcher::Batch Dispatcher::TakeBatch(int worker, Effects& effects) {
  Batch batch = std::exchange(workers_[worker].running, std::nullopt).value();
  idle_cores_ += batch.cores;
  models_.at(&batch.task.job->model()).served += (Clock::now() - batch.start) * batch.cores;
  effects.touched.push_back(batch.task.job);
  return batch;
}

void Dispatcher::FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer,
                             Effects& effects) {
  if (!workers_[worker].running || workers_[worker].running->id != batch) return;
  const Batch finished = TakeBatch(worker, effects);
  const Task& task = finished.task;
  Job& job = *task.job;
  if (!job.wanted()) return;
  const Deployment& model = job.model();
  if (answer.ok() && answer->outputs.size() != model.stages[task.stage].partition.outputs.size()) {
    answer = absl::InternalError("the worker's answer lacks outputs");
  }
  if (!answer.ok()) {
    if (job.pieces().size() > 1) return RetrySeparately(job, effects);
    return FailJob(job, answer.status(), effects);
  }
  observer_.OnBatchDone({.model = model.name,
                         .partition = static_cast<int>(task.stage),
                         .worker = worker,
                         .requests = static_cast<int>(job.pieces().size()),
                         .threads = finished.cores,
                         .compute = answer->compute});
  job.timings().compute += answer->compute;
  job.FinishStage(task.stage, std::move(answer->outputs), effects.spent);
  if (job.finished()) return FinishJob(job, effects);
  for (const size_t stage : job.TakeRunnableStages()) {
    Enqueue({.job = task.job, .stage = stage, .queued = Clock::now()}, effects);
  }
}

void Dispatcher::FinishJob(Job& job, Effects& effects) {
  auto outputs = job.SplitOutputs();
  if (!outputs.ok()) return FailJob(job, outputs.status(), effects);
  int uncounted_runs = 1;
  for (size_t i = 0; i < job.pieces().size(); ++i) {
    const Piece& piece = job.pieces()[i];
    if (piece.ticket->settled()) continue;
    if (piece.ticket->Deliver(piece.first_row, piece.rows, std::move((*outputs)[i]), job.timings(),
                              std::exchange(uncounted_runs, 0))) {
      Settle(piece.ticket, absl::OkStatus(), effects);
    }
  }
}

// Any one of the requests may be to blame, or only their number.
void Dispatcher::RetrySeparately(Job& job, Effects& effects) {
  job.Disband();
  DropUnwantedTasks(models_.at(&job.model()), effects);
  for (Piece piece : job.pieces()) {
    piece.alone = true;
    Wait(std::move(piece), effects);
  }
}

}  // namespace sennit
