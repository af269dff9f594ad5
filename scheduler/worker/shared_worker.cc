#include "scheduler/worker/shared_worker.h"

#include <random>
#include <set>

#include "graph/core/status.h"
#include "scheduler/ipc/wire.h"

namespace sennit {
namespace {

// Far more than a front end sends ahead. It bounds what one can make the worker hold.
constexpr int kMostUnansweredBatches = 16;

void SendAnswer(Link& link, BatchId batch, absl::StatusOr<RunOutput> answer) {
  wire::Frame frame;
  frame.mutable_answer()->set_batch(batch);
  if (!answer.ok()) {
    *frame.mutable_answer()->mutable_status() = ToWire(answer.status());
    return link.Send(std::move(frame));
  }
  frame.mutable_answer()->set_compute_nanoseconds(answer->compute.count());
  frame.mutable_answer()->set_pooled_bytes(answer->pooled_bytes);
  link.Send(std::move(frame), std::move(answer->outputs));
}

void SendGoodbye(Link& link, const WorkerLoss& loss) {
  wire::Frame frame;
  frame.mutable_goodbye()->set_cause(std::string(loss.cause.message()));
  frame.mutable_goodbye()->set_faulted(loss.faulted);
  frame.mutable_goodbye()->set_drained(loss.drained);
  link.Send(std::move(frame));
}

}  // namespace

WorkerLoss SharedWorker::Serve(const std::stop_token& stop) {
  WorkerLoss loss = transport_->Serve(
      [&](BatchId /*batch*/, absl::StatusOr<RunOutput> answer) {
        std::unique_lock lock(mutex_);
        FinishBatch(std::move(answer));
        StartNextBatch(lock);
      },
      stop);

  const std::lock_guard lock(mutex_);
  loss_ = loss;
  waiting_.clear();
  std::set<SessionId> suspects;
  if (running_) suspects.insert(running_->session);
  if (caller_) suspects.insert(*caller_);
  for (const auto& [id, session] : sessions_) {
    SendGoodbye(*session.link,
                {.cause = loss.cause, .faulted = loss.faulted && suspects == std::set{id}});
  }
  return loss;
}

bool SharedWorker::IsLost() {
  const std::lock_guard lock(mutex_);
  return loss_.has_value();
}

void SharedWorker::Drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
  for (const auto& [id, session] : sessions_) {
    wire::Frame notice;
    notice.mutable_draining();
    session.link->Send(std::move(notice));
    DismissIfDrained(session);
  }
}

SessionId SharedWorker::Join(Link& link) {
  std::random_device source;
  const SessionId id = std::uniform_int_distribution<SessionId>()(source);
  wire::Frame frame;
  *frame.mutable_welcome() = welcome_;
  frame.mutable_welcome()->set_session(id);
  link.Send(std::move(frame));

  const std::lock_guard lock(mutex_);
  sessions_[id].link = &link;
  if (loss_) SendGoodbye(link, {.cause = loss_->cause});
  DismissIfDrained(sessions_[id]);
  return id;
}

void SharedWorker::Leave(SessionId id) {
  std::unique_lock lock(mutex_);
  auto session = sessions_.extract(id);
  std::erase_if(waiting_, [&](const Batch& batch) { return batch.session == id; });
  const bool ending = draining_;
  lock.unlock();
  session.mapped().departure.request_stop();
  // Unloading would only make the end wait for a load.
  if (ending) return;
  const std::lock_guard controlling(control_mutex_);
  UnloadUnused(id);
}

std::stop_token SharedWorker::Departure(SessionId id) {
  const std::lock_guard lock(mutex_);
  if (const Session* session = Find(id)) return session->departure.get_token();
  std::stop_source gone;
  gone.request_stop();
  return gone.get_token();
}

void SharedWorker::NoteLife(SessionId id) {
  const std::lock_guard lock(mutex_);
  if (const Session* session = Find(id)) session->link->NoteLife();
}

absl::StatusOr<std::vector<std::string>> SharedWorker::Survey(SessionId id,
                                                              const PreparedModel& model) {
  const std::lock_guard controlling(control_mutex_);
  std::vector<std::string> refusals;
  SENNIT_RETURN_IF_ERROR(Control(id, [&] {
    SENNIT_ASSIGN_OR_RETURN(refusals, transport_->Survey(model));
    return absl::OkStatus();
  }));
  return refusals;
}

absl::StatusOr<LoadReport> SharedWorker::Load(SessionId id, PartitionId name,
                                              const std::string& content,
                                              const PreparedModel& model,
                                              const Partition& partition) {
  const std::lock_guard controlling(control_mutex_);
  if (!hosted_.contains(content)) {
    Hosted fresh{.id = ++last_partition_};
    SENNIT_RETURN_IF_ERROR(Control(id, [&] {
      SENNIT_ASSIGN_OR_RETURN(fresh.report, transport_->Load(fresh.id, model, partition));
      return absl::OkStatus();
    }));
    hosted_[content] = fresh;
  }
  const Hosted hosted = hosted_[content];
  {
    const std::lock_guard lock(mutex_);
    if (Session* session = Find(id)) session->partitions[name] = hosted.id;
  }
  // The session may have left meanwhile.
  UnloadUnused(id);
  return hosted.report;
}

void SharedWorker::Unload(SessionId id, PartitionId name) {
  const std::lock_guard controlling(control_mutex_);
  {
    const std::lock_guard lock(mutex_);
    if (Session* session = Find(id)) session->partitions.erase(name);
  }
  UnloadUnused(id);
}

void SharedWorker::Run(SessionId id, const wire::Frame::Batch& batch,
                       absl::StatusOr<std::vector<Tensor>> inputs) {
  std::unique_lock lock(mutex_);
  // The goodbye will tell the front end to run it elsewhere.
  if (draining_ || loss_) return;
  Session& session = sessions_.at(id);
  const auto partition = session.partitions.find(batch.partition());
  if (partition == session.partitions.end()) {
    inputs = absl::InternalError("the worker was sent a partition that it lacks");
  } else if (session.unanswered == kMostUnansweredBatches) {
    inputs = Error(absl::StatusCode::kResourceExhausted,
                   "a worker holds at most %d batches of one front end", kMostUnansweredBatches);
  }
  if (!inputs.ok()) return SendAnswer(*session.link, batch.batch(), inputs.status());
  ++session.unanswered;
  waiting_.push_back({.session = id,
                      .name = batch.batch(),
                      .order = {.batch = ++last_batch_,
                                .partition = partition->second,
                                .threads = welcome_.threads(),
                                .inputs = *std::move(inputs)}});
  StartNextBatch(lock);
}

SharedWorker::Session* SharedWorker::Find(SessionId id) {
  const auto found = sessions_.find(id);
  return found == sessions_.end() ? nullptr : &found->second;
}

void SharedWorker::StartNextBatch(std::unique_lock<std::mutex>& lock) {
  while (!running_ && !waiting_.empty()) {
    running_ = std::move(waiting_.front());
    waiting_.pop_front();
    RunOrder order = std::move(running_->order);
    lock.unlock();
    const absl::Status sent = transport_->Run(std::move(order));
    lock.lock();
    if (!sent.ok()) FinishBatch(sent);
  }
}

void SharedWorker::FinishBatch(absl::StatusOr<RunOutput> answer) {
  const std::optional<Batch> batch = std::exchange(running_, std::nullopt);
  Session* session = batch ? Find(batch->session) : nullptr;
  if (session == nullptr) return;
  SendAnswer(*session->link, batch->name, std::move(answer));
  --session->unanswered;
  DismissIfDrained(*session);
}

void SharedWorker::DismissIfDrained(const Session& session) const {
  if (!draining_ || session.unanswered > 0) return;
  SendGoodbye(*session.link,
              {.cause = absl::UnavailableError("the worker was asked to stop"), .drained = true});
}

absl::Status SharedWorker::Control(SessionId id, absl::FunctionRef<absl::Status()> call) {
  std::unique_lock lock(mutex_);
  if (caller_) return absl::UnavailableError("the worker is lost");
  caller_ = id;
  lock.unlock();
  absl::Status status = call();
  lock.lock();
  if (!absl::IsUnavailable(status)) caller_.reset();
  return status;
}

void SharedWorker::UnloadUnused(SessionId id) {
  std::set<PartitionId> used;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [other, session] : sessions_) {
      for (const auto& [name, partition] : session.partitions) used.insert(partition);
    }
  }
  std::erase_if(hosted_, [&](const auto& entry) {
    const PartitionId partition = entry.second.id;
    if (used.contains(partition)) return false;
    // It fails only if the process is lost, which `Serve` reports.
    Control(id, [&] { return transport_->Unload(partition); }).IgnoreError();
    return true;
  });
}

}  // namespace sennit
