#include "scheduler/dispatch/dispatcher.h"

#include <algorithm>

namespace sennit {
namespace {

absl::Status RequestCancelled() { return absl::CancelledError("the request was cancelled"); }

}  // namespace

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

Dispatcher::Dispatcher(const SchedulerOptions& options, RegionPool& regions)
    : max_pending_(options.max_pending_requests),
      max_pending_bytes_(options.max_pending_bytes),
      observer_(*options.observer),
      regions_(regions),
      workers_(options.workers),
      idle_cores_(options.threads),
      deadline_watcher_([this](const std::stop_token& stop) { WatchDeadlines(stop); }) {}

void Dispatcher::AddModel(const Deployment& model) {
  const std::lock_guard lock(mutex_);
  ModelQueues& queues = models_[&model];
  queues.stages.assign(model.stages.size(), {.model = &queues});
}

void Dispatcher::RemoveModel(const Deployment& model) {
  const std::lock_guard lock(mutex_);
  for (StageQueue& queue : models_.at(&model).stages) {
    for (Worker& worker : workers_) std::erase(worker.loaded, &queue);
  }
  models_.erase(&model);
}

void Dispatcher::Submit(const std::shared_ptr<Ticket>& ticket) {
  // A cancellation that comes before the ticket is accepted is seen by `CheckRoom`.
  ticket->OnCancel([this, weak = std::weak_ptr(ticket)] {
    const std::shared_ptr<Ticket> cancelled = weak.lock();
    if (!cancelled) return;
    Update([&](Effects& effects) {
      if (cancelled->accepted()) Settle(cancelled, RequestCancelled(), effects);
    });
  });
  absl::Status refusal;
  Update([&](Effects& effects) {
    refusal = CheckRoom(*ticket);
    if (!refusal.ok()) return;
    ticket->Accept();
    ModelQueues& model = models_.at(&ticket->model());
    if (model.pending++ == 0) model.served = std::max(model.served, served_mark_);
    model.pending_bytes += ticket->input_bytes();
    ++unanswered_;
    if (const auto deadline = ticket->deadline()) {
      const auto place = deadlines_.emplace(*deadline, ticket).first;
      if (place == deadlines_.begin()) earlier_deadline_.notify_one();
    }
    Wait({.ticket = ticket, .rows = ticket->rows()}, effects);
  });
  if (refusal.ok()) return;
  ticket->Settle(refusal);
  ticket->Answer();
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
  deadline_watcher_ = {};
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
  SendBatches(effects);
  if (effects.answers.empty()) return;
  effects.touched.clear();
  for (const std::shared_ptr<Ticket>& ticket : effects.answers) ticket->Answer();
  lock.lock();
  unanswered_ -= effects.answers.size();
  if (unanswered_ == 0) all_answered_.notify_all();
  lock.unlock();
}

void Dispatcher::WatchDeadlines(const std::stop_token& stop) {
  const auto earliest = [&] {
    return deadlines_.empty() ? Clock::time_point::max() : deadlines_.begin()->first;
  };
  while (!stop.stop_requested()) {
    {
      std::unique_lock lock(mutex_);
      if (!earlier_deadline_.wait(lock, stop, [&] { return !deadlines_.empty(); })) return;
      const Clock::time_point next = earliest();
      earlier_deadline_.wait_until(lock, stop, next, [&] { return earliest() < next; });
    }
    Update([&](Effects& effects) {
      while (earliest() <= Clock::now()) {
        const std::shared_ptr<Ticket> late = deadlines_.begin()->second;
        Settle(late, absl::UnavailableError("the request's timeout expired in the queue"), effects);
      }
    });
  }
}

absl::Status Dispatcher::CheckRoom(const Ticket& ticket) const {
  if (!accepting_) return ShuttingDown();
  if (ticket.cancelled()) return RequestCancelled();
  const ModelQueues& model = models_.at(&ticket.model());
  const bool too_large =
      model.pending > 0 && model.pending_bytes + ticket.input_bytes() > max_pending_bytes_;
  if (model.pending < max_pending_ && !too_large) return absl::OkStatus();
  return Error(
      absl::StatusCode::kResourceExhausted,
      "the queue of model '%s' is full: %d requests with %d bytes of input are waiting for "
      "an answer",
      ticket.model().name, model.pending, model.pending_bytes);
}

absl::Status Dispatcher::StageFailure(const Deployment& model, size_t stage) const {
  const auto& failures = models_.at(&model).stages[stage].failures;
  return failures.size() == model.stages[stage].workers.size() ? failures.begin()->second
                                                               : absl::OkStatus();
}

void Dispatcher::Wait(Piece piece, Effects& effects) {
  if (piece.ticket->settled()) return;
  const Deployment& model = piece.ticket->model();
  const absl::Status failure = StageFailure(model, 0);
  if (!failure.ok()) return Settle(piece.ticket, failure, effects);
  models_.at(&model).line.Add(std::move(piece));
}

void Dispatcher::ForgetDeadline(const std::shared_ptr<Ticket>& ticket) {
  if (const auto deadline = ticket->deadline()) deadlines_.erase({*deadline, ticket});
}

void Dispatcher::Settle(const std::shared_ptr<Ticket>& ticket, const absl::Status& status,
                        Effects& effects) {
  if (ticket->settled()) return;
  ticket->Settle(status);
  effects.answers.push_back(ticket);
  ModelQueues& model = models_.at(&ticket->model());
  --model.pending;
  model.pending_bytes -= ticket->input_bytes();
  if (status.ok()) return;
  ForgetDeadline(ticket);
  model.line.Remove(*ticket);
  DropUnwantedTasks(model, effects);
}

void Dispatcher::FailJob(const Job& job, const absl::Status& status, Effects& effects) {
  for (const Piece& piece : job.pieces()) Settle(piece.ticket, status, effects);
}

void Dispatcher::FailQueue(StageQueue& queue, const absl::Status& status, Effects& effects) {
  for (const Task& task : std::exchange(queue.tasks, {})) {
    effects.touched.push_back(task.job);
    FailJob(*task.job, status, effects);
  }
  for (const Piece& piece : queue.model->line.TakeAll()) Settle(piece.ticket, status, effects);
}

void Dispatcher::DropUnwantedTasks(ModelQueues& model, Effects& effects) {
  for (StageQueue& queue : model.stages) {
    std::erase_if(queue.tasks, [&](const Task& task) {
      if (task.job->wanted()) return false;
      effects.touched.push_back(task.job);
      return true;
    });
  }
}

}  // namespace sennit
