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
      idle_cores_(options.threads),
      deadline_watcher_([this](const std::stop_token& stop) { WatchDeadlines(stop); }) {}

void Dispatcher::AddModel(const QueuedModel& model) {
  const std::lock_guard lock(mutex_);
  models_.try_emplace(&model);
}

void Dispatcher::RemoveModel(const QueuedModel& model) {
  const std::lock_guard lock(mutex_);
  ForgetStages(models_.at(&model));
  models_.erase(&model);
}

void Dispatcher::ForgetStages(const ModelQueues& model) {
  for (const StageQueue& queue : model.stages) stages_.erase(queue.id);
}

void Dispatcher::SetDeployment(const QueuedModel& model,
                               std::shared_ptr<const Deployment> deployment) {
  Update([&](Effects& effects) {
    const auto found = models_.find(&model);
    if (found == models_.end()) return;
    ModelQueues& queues = found->second;
    for (const StageQueue& queue : queues.stages) {
      for (const Task& task : queue.tasks) effects.touched.push_back(task.job);
    }
    for (const Worker& worker : workers_) {
      for (const Batch& batch : worker.running) {
        if (&batch.task.job->model() == &model) effects.touched.push_back(batch.task.job);
      }
    }
    ForgetStages(queues);
    queues.deployment = std::move(deployment);
    queues.stages.clear();
    for (const Stage& stage : queues.deployment->stages) {
      queues.stages.push_back({.model = &queues, .id = stage.id});
    }
    for (StageQueue& queue : queues.stages) stages_[queue.id] = &queue;
    // No task is queued now, so nothing below adds to the jobs.
    for (const std::shared_ptr<Job>& job : effects.touched) {
      if (!job->wanted()) continue;
      job->Disband();
      for (const Piece& piece : job->pieces()) Wait(piece, effects);
    }
  });
}

void Dispatcher::SetFailure(const QueuedModel& model, const absl::Status& failure) {
  Update([&](Effects& effects) {
    const auto found = models_.find(&model);
    if (found == models_.end()) return;
    found->second.failure = failure;
    if (!failure.ok()) FailWaiting(found->second, failure, effects);
  });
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
    for (const auto& deadline : {ticket->deadline(), ticket->held_until()}) {
      if (!deadline) continue;
      const auto place = deadlines_.emplace(*deadline, ticket).first;
      if (place == deadlines_.begin()) earlier_deadline_.notify_one();
    }
    Wait({.ticket = ticket, .rows = ticket->rows()}, effects);
  });
  if (refusal.ok()) return;
  ticket->Settle(refusal);
  ticket->Answer();
}

bool Dispatcher::IsReady(const QueuedModel& model) const {
  const std::lock_guard lock(mutex_);
  const ModelQueues& queues = models_.at(&model);
  return accepting_ && queues.failure.ok() &&
         std::ranges::all_of(queues.stages, [&](const StageQueue& queue) {
           return std::ranges::any_of(workers_, [&](const Worker& worker) {
             return !worker.closed && worker.loaded.contains(queue.id);
           });
         });
}

size_t Dispatcher::PendingRequests(const QueuedModel& model) const {
  const std::lock_guard lock(mutex_);
  return models_.at(&model).pending;
}

bool Dispatcher::accepting() const {
  const std::lock_guard lock(mutex_);
  return accepting_;
}

void Dispatcher::Drain(std::chrono::milliseconds grace) {
  Update([&](Effects& /*effects*/) {
    accepting_ = false;
    for (auto& [key, model] : models_) model.line.StopHolding();
  });
  std::unique_lock lock(mutex_);
  all_answered_.wait_for(lock, grace, [&] { return unanswered_ == 0; });
  accepting_follow_ups_ = false;
}

void Dispatcher::FailRemaining() {
  deadline_watcher_ = {};
  Update([&](Effects& effects) {
    for (auto& [key, model] : models_) FailWaiting(model, ShuttingDown(), effects);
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
        const auto [time, ticket] = deadlines_.extract(deadlines_.begin()).value();
        if (time == ticket->deadline()) TimeOut(ticket, effects);
      }
    });
  }
}

absl::Status Dispatcher::CheckRoom(const Ticket& ticket) const {
  if (!(ticket.follow_up() ? accepting_follow_ups_ : accepting_)) return ShuttingDown();
  if (ticket.cancelled()) return RequestCancelled();
  const ModelQueues& model = models_.at(&ticket.model());
  const size_t max_size = ticket.policy().max_size;
  if (max_size > 0 && model.line.CountPeers(ticket) >= max_size) {
    return Error(absl::StatusCode::kUnavailable,
                 "Exceeds maximum queue size: the config's max_queue_size is %d", max_size);
  }
  const bool too_large =
      model.pending > 0 && model.pending_bytes + ticket.input_bytes() > max_pending_bytes_;
  if (model.pending < max_pending_ + max_size && !too_large) return absl::OkStatus();
  return Error(
      absl::StatusCode::kResourceExhausted,
      "the queue of model '%s' is full: %d requests with %d bytes of input are waiting for "
      "an answer",
      ticket.model().name, model.pending, model.pending_bytes);
}

void Dispatcher::Wait(Piece piece, Effects& effects) {
  if (piece.ticket->settled()) return;
  ModelQueues& model = models_.at(&piece.ticket->model());
  if (!model.failure.ok()) return Settle(piece.ticket, model.failure, effects);
  model.line.Add(std::move(piece));
}

void Dispatcher::ForgetDeadlines(const std::shared_ptr<Ticket>& ticket) {
  for (const auto& deadline : {ticket->deadline(), ticket->held_until()}) {
    if (deadline) deadlines_.erase({*deadline, ticket});
  }
}

void Dispatcher::TimeOut(const std::shared_ptr<Ticket>& ticket, Effects& effects) {
  if (ticket->policy().keep_late) return models_.at(&ticket->model()).line.Postpone(ticket);
  Settle(ticket, absl::UnavailableError("the request's timeout expired in the queue"), effects);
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
  ForgetDeadlines(ticket);
  model.line.Remove(*ticket);
  DropUnwantedTasks(model, effects);
}

void Dispatcher::FailJob(const Job& job, const absl::Status& status, Effects& effects) {
  for (const Piece& piece : job.pieces()) Settle(piece.ticket, status, effects);
}

void Dispatcher::FailWaiting(ModelQueues& model, const absl::Status& status, Effects& effects) {
  for (StageQueue& queue : model.stages) {
    for (const Task& task : std::exchange(queue.tasks, {})) {
      effects.touched.push_back(task.job);
      FailJob(*task.job, status, effects);
    }
  }
  for (const Piece& piece : model.line.TakeAll()) Settle(piece.ticket, status, effects);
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
