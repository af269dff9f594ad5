// The dispatcher's batches: which one starts where, and what follows when it ends.
#include <algorithm>
#include <tuple>

#include "scheduler/dispatch/dispatcher.h"

namespace sennit {

size_t Dispatcher::StageQueue::size() const {
  return tasks.size() + (this == &model->stages.front() ? model->line.due() : 0);
}

bool Dispatcher::StageQueue::next_is_new() const {
  return tasks.empty() ||
         (size() > tasks.size() && model->line.front().rank() < tasks.front().job->rank());
}

const Ticket& Dispatcher::StageQueue::next_ticket() const {
  return next_is_new() ? model->line.front() : *tasks.front().job->pieces().front().ticket;
}

// The worker holds the queue's stage.
bool Dispatcher::MayTakeNext(int worker, const StageQueue& queue) const {
  if (queue.size() == 0) return false;
  const std::optional<size_t> replica = queue.next_ticket().replica();
  if (!replica) return true;
  const auto holds = [&](const Worker& other) {
    return !other.closed && other.loaded.contains(queue.id);
  };
  const size_t position = std::count_if(workers_.begin(), workers_.begin() + worker, holds);
  return *replica % std::ranges::count_if(workers_, holds) == position;
}

// The most urgent work of the least served model that a worker can take, on the worker that has
// least to do and for which least else is waiting. No queue if there is none.
std::pair<int, Dispatcher::StageQueue*> Dispatcher::ChooseNext(bool core_is_free) const {
  std::pair<int, StageQueue*> choice;
  std::tuple<Clock::duration, Ticket::Rank, size_t, size_t> best;
  const auto urgency = [](const StageQueue* queue) {
    return std::pair(queue->model->served, queue->next_rank());
  };
  for (int id = 0; id < std::ssize(workers_); ++id) {
    const Worker& worker = workers_[id];
    if (!worker.CanStartBatch(core_is_free)) continue;
    size_t depth = 0;
    StageQueue* next = nullptr;
    for (const PartitionId stage : worker.loaded) {
      const auto found = stages_.find(stage);
      if (found == stages_.end() || !MayTakeNext(id, *found->second)) continue;
      depth += found->second->size();
      if (next == nullptr || urgency(found->second) < urgency(next)) next = found->second;
    }
    if (next == nullptr) continue;
    if (!worker.running.empty() && !next->next_is_new() && next->tasks.front().suspect) continue;
    const std::tuple rank(next->model->served, next->next_rank(), worker.running.size(), depth);
    if (choice.second != nullptr && rank >= best) continue;
    best = rank;
    choice = {id, next};
  }
  return choice;
}

// Makes a job of requests from the line, and returns its first stage.
Dispatcher::Task Dispatcher::StartJob(StageQueue& first_stage, size_t free_cores,
                                      Effects& effects) {
  size_t sharing = 0;
  size_t independent = 0;
  for (const Worker& worker : workers_) {
    if (worker.CanStartBatch(true) && worker.loaded.contains(first_stage.id)) {
      ++(worker.has_own_cores() ? independent : sharing);
    }
  }
  // Stages overlap only if each has a job to work on.
  ModelQueues& model = *first_stage.model;
  const size_t takers = (std::min(sharing, free_cores) + independent) * model.stages.size();
  const auto job = std::make_shared<Job>(
      model.deployment, model.line.TakeBatch(takers, model.deployment->uses_device));
  for (const Piece& piece : job->pieces()) {
    ForgetDeadlines(piece.ticket);
    piece.ticket->Start();
  }
  const Clock::time_point now = Clock::now();
  for (const size_t stage : job->TakeRunnableStages()) {
    if (stage != 0) Enqueue({.job = job, .stage = stage, .queued = now}, effects);
  }
  return {.job = job, .queued = now};
}

// Starts as many batches as there are workers and idle cores for, and divides those cores among the
// local ones.
void Dispatcher::StartBatches(Effects& effects) {
  absl::InlinedVector<int, 4> starting;
  int local = 0;
  while (true) {
    const auto [worker, queue] = ChooseNext(local < idle_cores_);
    if (queue == nullptr) break;
    served_mark_ = std::max(served_mark_, queue->model->served);
    Batch batch{.id = ++last_batch_};
    if (queue->next_is_new()) {
      batch.task = StartJob(*queue, idle_cores_ - local, effects);
    } else {
      batch.task = std::move(queue->tasks.front());
      queue->tasks.pop_front();
    }
    workers_[worker].running.push_back(std::move(batch));
    starting.push_back(worker);
    local += workers_[worker].has_own_cores() ? 0 : 1;
  }

  for (const int worker : starting) {
    Batch& batch = *std::ranges::find(workers_[worker].running, 0, &Batch::cores);
    batch.start = Clock::now();
    if (workers_[worker].has_own_cores()) {
      batch.cores = workers_[worker].link.own_cores;
    } else {
      batch.cores = (idle_cores_ + local - 1) / local;
      idle_cores_ -= batch.cores;
      --local;
    }
    Job& job = *batch.task.job;
    job.timings().queue += batch.start - batch.task.queued;
    effects.sends.push_back({.worker = worker,
                             .transport = workers_[worker].link.transport,
                             .task = batch.task,
                             .order = {.batch = batch.id,
                                       .partition = job.deployment().stages[batch.task.stage].id,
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
  ModelQueues& model = models_.at(&task.job->model());
  if (!model.failure.ok()) return FailJob(*task.job, model.failure, effects);
  std::deque<Task>& tasks = model.stages[task.stage].tasks;
  const auto rank = [](const Task& other) { return other.job->rank(); };
  const auto place = std::ranges::upper_bound(tasks, rank(task), {}, rank);
  tasks.insert(place, std::move(task));
}

void Dispatcher::BatchDone(int worker, BatchId batch, absl::StatusOr<RunOutput> answer) {
  Update([&](Effects& effects) { FinishBatch(worker, batch, std::move(answer), effects); });
}

Dispatcher::Batch Dispatcher::TakeBatch(int worker, size_t position, Effects& effects) {
  std::vector<Batch>& running = workers_[worker].running;
  Batch batch = std::move(running[position]);
  running.erase(running.begin() + static_cast<ptrdiff_t>(position));
  const Clock::time_point now = Clock::now();
  // The next has only been waiting so far.
  if (position == 0 && !running.empty()) running.front().start = now;
  if (!workers_[worker].has_own_cores()) idle_cores_ += batch.cores;
  models_.at(&batch.task.job->model()).served += (now - batch.start) * batch.cores;
  effects.touched.push_back(batch.task.job);
  batch_ended_.notify_all();
  return batch;
}

void Dispatcher::FinishBatch(int worker, BatchId batch, absl::StatusOr<RunOutput> answer,
                             Effects& effects) {
  Worker& sender = workers_[worker];
  const auto found = std::ranges::find(sender.running, batch, &Batch::id);
  if (found == sender.running.end()) return;
  const Batch finished = TakeBatch(worker, found - sender.running.begin(), effects);
  const Task& task = finished.task;
  Job& job = *task.job;
  if (sender.link.on_refusal && absl::IsUnavailable(answer.status())) {
    if (!std::exchange(sender.closed, true)) sender.link.on_refusal();
    return RetryAfterLoss(task, {.drained = true}, false, effects);
  }
  if (sender.link.on_device_fault && IsDeviceFault(answer.status())) {
    return RetryOffDevice(sender, task, answer.status(), effects);
  }
  if (answer.ok()) sender.pooled_bytes = answer->pooled_bytes;
  if (answer.ok() && task.stage + 1 == job.deployment().stages.size()) {
    const auto time = job.timings().queue + job.timings().compute + answer->compute;
    models_.at(&job.model()).line.NoteRun(job.pieces(), time);
  }
  if (!job.wanted()) return;
  const Partition& partition = job.deployment().stages[task.stage].partition;
  if (answer.ok() && answer->outputs.size() != partition.outputs.size()) {
    answer = absl::InternalError("the worker's answer lacks outputs");
  }
  if (!answer.ok()) {
    if (job.pieces().size() > 1) return RetrySeparately(job, effects);
    // The worker's message numbers only the rows that it was given.
    if (const Piece& piece = job.pieces().front(); !piece.whole()) {
      answer = WithContext(answer.status(), absl::StrFormat("among rows %d to %d", piece.first_row,
                                                            piece.first_row + piece.rows - 1));
    }
    return FailJob(job, answer.status(), effects);
  }
  const std::chrono::nanoseconds round_trip = Clock::now() - finished.start;
  observer_.OnBatchDone({.model = job.model().name,
                         .partition = static_cast<int>(task.stage),
                         .worker = worker,
                         .requests = static_cast<int>(job.pieces().size()),
                         .rows = job.rows(),
                         .threads = finished.cores,
                         .compute = answer->compute,
                         .transfer = round_trip - std::min(round_trip, answer->compute)});
  job.timings().compute += answer->compute;
  job.FinishStage(task.stage, std::move(answer->outputs), effects.spent);
  if (job.finished()) return FinishJob(job, effects);
  for (const size_t stage : job.TakeRunnableStages()) {
    Enqueue({.job = task.job, .stage = stage, .queued = Clock::now()}, effects);
  }
}

void Dispatcher::FinishJob(Job& job, Effects& effects) {
  const bool batches = job.pieces().front().ticket->batches();
  if (batches && job.model().batching.on_trust && !job.OutputsHaveItsRows()) {
    models_.at(&job.model()).line.StopMerging();
    if (job.pieces().size() > 1) return RetrySeparately(job, effects);
  }
  auto outputs = job.SplitOutputs();
  if (!outputs.ok()) return FailJob(job, outputs.status(), effects);
  bool counted = false;
  for (size_t i = 0; i < job.pieces().size(); ++i) {
    const Piece& piece = job.pieces()[i];
    if (piece.ticket->settled()) continue;
    if (!std::exchange(counted, true)) {
      piece.ticket->CountRun({.rows = batches ? job.rows() : 0, .compute = job.timings().compute});
    }
    if (piece.ticket->Deliver(piece.first_row, piece.rows, std::move((*outputs)[i]),
                              job.timings())) {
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
