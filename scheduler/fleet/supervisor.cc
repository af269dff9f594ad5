#include "scheduler/fleet/supervisor.h"

#include <algorithm>

#include "scheduler/restart_pause.h"

namespace sennit {
namespace {

// Lives in a row that end before the worker is ready, some 7 s, after which nothing waits for it.
constexpr int kFailedLivesTolerated = 11;

uint64_t NextTerm() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

// 0 stands for no limit.
size_t TighterLimit(size_t a, size_t b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

}  // namespace

Supervisor::Supervisor(Options options, Dispatcher& dispatcher, Observer& observer, Doorbell& bell)
    : options_(std::move(options)),
      dispatcher_(dispatcher),
      observer_(observer),
      bell_(bell),
      standing_{.info = {.id = options_.id,
                         .backend = options_.setup.backend,
                         .address = options_.address,
                         .device = options_.setup.device ? options_.setup.device->name : ""}},
      thread_([this](const std::stop_token& stop) { Main(stop); }) {}

Supervisor::Standing Supervisor::standing() const {
  const Dispatcher::Activity activity = dispatcher_.ActivityOf(options_.id);
  const std::lock_guard lock(mutex_);
  Standing standing = standing_;
  standing.info.running = activity.batches;
  standing.info.pooled_bytes = activity.pooled_bytes;
  standing.term = term_;
  if (standing.term == 0 && standing.info.state == WorkerState::kReady) {
    standing.info.state = WorkerState::kDraining;
  }
  return standing;
}

void Supervisor::Post(Errand errand) {
  const std::lock_guard lock(mutex_);
  if (term_ == 0) {
    errand.fail(absl::UnavailableError("the worker has gone"));
    return bell_.Ring();
  }
  errands_.push_back(std::move(errand));
  changed_.notify_all();
}

Supervisor::SurveyMail Supervisor::Survey(const std::shared_ptr<const PreparedModel>& model) {
  auto mail = std::make_shared<SurveyMail::element_type>();
  Post({.call =
            [mail, model](Transport& transport, const std::stop_token& /*stop*/) {
              SENNIT_ASSIGN_OR_RETURN(auto refusals, transport.Survey(*model));
              mail->Put(std::move(refusals));
              return absl::OkStatus();
            },
        .fail = [mail](const absl::Status& error) { mail->Put(error); },
        .subject = {.model = model}});
  return mail;
}

Supervisor::LoadMail Supervisor::Host(std::shared_ptr<const Deployment> model, size_t stage) {
  const HostedStage hosted{std::move(model), stage, std::make_shared<LoadMail::element_type>()};
  Post({.call =
            [this, hosted](Transport& transport, const std::stop_token& /*stop*/) {
              SENNIT_RETURN_IF_ERROR(Load(transport, hosted));
              const std::lock_guard lock(mutex_);
              hosted_.push_back(hosted);
              return absl::OkStatus();
            },
        .fail = [mail = hosted.mail](const absl::Status& error) { mail->Put(error); },
        .subject = {.model = hosted.model->prepared, .stage = stage}});
  return hosted.mail;
}

absl::Status Supervisor::Load(Transport& transport, const HostedStage& hosted) {
  Partition partition = hosted.stage().partition;
  // Its packed weights are up to four times the size, and each new shape may add another form.
  if (standing().has_budget) partition.execution.winograd = false;
  SENNIT_ASSIGN_OR_RETURN(const LoadReport report,
                          transport.Load(hosted.stage().id, *hosted.model->prepared, partition));
  dispatcher_.StageLoaded(options_.id, hosted.stage().id);
  hosted.mail->Put(report);
  return absl::OkStatus();
}

void Supervisor::Drop(PartitionId id) {
  Forget(id);
  Post({.call = [this, id](Transport& transport, const std::stop_token& stop) {
    // It may have been loading when it was dropped.
    Forget(id);
    dispatcher_.Withdraw(options_.id, id, stop);
    return transport.Unload(id);
  }});
}

void Supervisor::Forget(PartitionId id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(hosted_, [&](const HostedStage& hosted) { return hosted.stage().id == id; });
}

// An errand, since a batch can fail before the errand that loaded its stage has ended.
void Supervisor::ReportDeviceFault(PartitionId id, const absl::Status& cause) {
  Post({.call = [this, id, cause](Transport& /*transport*/, const std::stop_token& /*stop*/) {
    const std::lock_guard lock(mutex_);
    for (const HostedStage& hosted : hosted_) {
      if (hosted.stage().id == id) hosted.mail->Put(absl::InternalError(cause.message()));
    }
    return absl::OkStatus();
  }});
}

Dispatcher::WorkerLink Supervisor::LinkTo(std::shared_ptr<Transport> transport,
                                          const WorkerIdentity& identity) {
  Dispatcher::WorkerLink link{.transport = std::move(transport)};
  if (identity.backend == kDeviceBackend) {
    link.own_cores = 1;
    link.on_device_fault = [this](PartitionId id, const absl::Status& cause) {
      ReportDeviceFault(id, cause);
    };
  }
  if (remote()) {
    link.own_cores = std::max(identity.threads, 1);
    link.on_refusal = [this] { EndTerm(); };
  }
  return link;
}

void Supervisor::Retire() {
  const std::lock_guard lock(mutex_);
  if (retired_.exchange(true)) return;
  EndTerm();
  changed_.notify_all();
  if (standing_.info.state != WorkerState::kReady) RequestStop();
}

void Supervisor::EndTerm() {
  term_ = 0;
  bell_.Ring();
}

void Supervisor::Main(const std::stop_token& stop) {
  RestartPause pause;
  int failed_lives = 0;
  while (!stop.stop_requested()) {
    const auto birth = std::chrono::steady_clock::now();
    const bool became_ready = !IsInUseElsewhere() && Live(stop);
    if (retired_) break;
    failed_lives = became_ready ? 0 : std::min(failed_lives + 1, kFailedLivesTolerated);
    const bool hopeless = failed_lives == kFailedLivesTolerated;
    const Standing last = standing();
    if (!remote() && !last.ever_ready && (hopeless || !absl::IsUnavailable(last.last_loss))) {
      first_start_.set_value(WithContext(last.last_loss, "starting a worker"));
      break;
    }
    // A device that will not open is not worth waiting for, though it may come back.
    const bool device_gone = options_.setup.device && !absl::IsUnavailable(last.last_loss);
    if (remote() || hopeless || device_gone) {
      FailErrands(absl::UnavailableError(last.last_loss.message()));
    }

    const auto life = std::chrono::steady_clock::now() - birth;
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, pause.After(life, became_ready), [] { return false; });
  }
  FailErrands(absl::UnavailableError("the worker has gone"));
  stopped_ = true;
}

bool Supervisor::Live(const std::stop_token& stop) {
  const std::shared_ptr<Transport> transport = options_.make_transport();
  absl::StatusOr<WorkerIdentity> identity = transport->Start(options_.setup, stop);
  if (identity.ok() && remote() && !options_.claim(identity->instance)) {
    claimed_elsewhere_ = identity->instance;
    identity = absl::AlreadyExistsError("it is in use at another address");
  }
  if (!identity.ok()) {
    return Mourn({.cause = identity.status()}, Activity::kIdle, stop.stop_requested());
  }
  {
    const std::lock_guard lock(mutex_);
    standing_.info.pid = identity->pid;
    standing_.info.backend = identity->backend;
    standing_.info.state = WorkerState::kStarting;
    const size_t budget = remote() ? identity->memory_bytes : options_.setup.memory_bytes;
    const auto& device = options_.setup.device;
    standing_.memory_bytes =
        TighterLimit(budget, device ? device->memory_bytes : identity->device_bytes);
    standing_.has_budget = budget > 0;
  }
  dispatcher_.WorkerStarted(options_.id, LinkTo(transport, *identity));

  // Whichever thread finds the worker lost ends the other's work. But a remote worker that refuses
  // a call may be draining, and still has batches to answer.
  std::stop_source end;
  const std::stop_callback forward(stop, [&] { end.request_stop(); });
  Activity activity = Activity::kIdle;
  std::thread control([&] {
    activity = Control(*transport, end.get_token());
    if (remote()) {
      EndTerm();
      dispatcher_.Close(options_.id, end.get_token());
    }
    end.request_stop();
  });
  WorkerLoss loss = transport->Serve(
      [&](BatchId batch, absl::StatusOr<RunOutput> answer) {
        dispatcher_.BatchDone(options_.id, batch, std::move(answer));
      },
      end.get_token());
  if (retired_ && end.stop_requested()) loss.drained = true;
  end.request_stop();
  control.join();
  if (remote()) options_.claim(0);
  return Mourn(loss, activity, stop.stop_requested());
}

// A fault is held against a batch or an errand only if the worker was doing nothing else.
bool Supervisor::Mourn(const WorkerLoss& loss, Activity activity, bool stopping) {
  const Standing last = standing();
  const bool was_ready =
      last.info.state == WorkerState::kReady || last.info.state == WorkerState::kDraining;
  {
    const std::lock_guard lock(mutex_);
    standing_.info.pid = 0;
    standing_.info.state = remote() ? WorkerState::kUnreachable : WorkerState::kRestarting;
    standing_.info.restarts += last.info.pid != 0 && !stopping && !loss.drained ? 1 : 0;
    standing_.last_loss = loss.cause;
  }
  if (!stopping) {
    if (loss.drained) {
      observer_.OnWorkerLeft(last.info);
    } else if (remote() ? was_ready : last.ever_ready) {
      observer_.OnWorkerLost(last.info, loss.cause);
    } else if (remote() && loss.cause != last.last_loss) {
      observer_.OnWorkerUnreachable(last.info, loss.cause);
    }
    observer_.OnReadinessChange();
  }
  if (activity == Activity::kErrand && !loss.drained) {
    const std::lock_guard lock(mutex_);
    suspects_.Charge(errands_.front().subject, loss.cause, loss.faulted && last.info.running == 0);
  }
  dispatcher_.WorkerLost(options_.id, {.cause = loss.cause,
                                       .faulted = loss.faulted && activity == Activity::kIdle,
                                       .drained = loss.drained});
  return was_ready;
}

// Asking the worker itself would fill its log with sessions that end at once.
bool Supervisor::IsInUseElsewhere() {
  if (claimed_elsewhere_ == 0) return false;
  if (!options_.claim(claimed_elsewhere_)) return true;
  options_.claim(0);
  claimed_elsewhere_ = 0;
  return false;
}

// Ends the term, if there is one, and all that belonged to it.
void Supervisor::FailErrands(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  for (const Errand& errand : errands_) errand.fail(cause);
  errands_.clear();
  hosted_.clear();
  EndTerm();
}

Supervisor::Activity Supervisor::Control(Transport& transport, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::vector<HostedStage> missing = hosted_;
  const bool suspect = !errands_.empty() && suspects_.Contains(errands_.front().subject);
  lock.unlock();
  // While the worker is empty no batch can share the blame.
  if (suspect && !RunFirstErrand(transport, stop)) return Activity::kErrand;
  if (!Reload(transport, missing)) return Activity::kReloading;

  lock.lock();
  if (retired_) return Activity::kIdle;
  standing_.info.state = WorkerState::kReady;
  if (term_ == 0) term_ = NextTerm();
  const bool first = !std::exchange(standing_.ever_ready, true);
  lock.unlock();
  bell_.Ring();
  observer_.OnWorkerReady(standing().info);
  observer_.OnReadinessChange();
  if (first) first_start_.set_value(absl::OkStatus());

  while (true) {
    lock.lock();
    changed_.wait(lock, stop, [&] { return retired_ || !errands_.empty(); });
    lock.unlock();
    if (stop.stop_requested() || retired_) return Activity::kIdle;
    if (!RunFirstErrand(transport, stop)) return Activity::kErrand;
  }
}

bool Supervisor::RunFirstErrand(Transport& transport, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  // Other threads only append, which moves no element of a deque.
  const Errand& errand = errands_.front();
  lock.unlock();
  const absl::Status status = Attempt(errand, transport, stop);
  if (absl::IsUnavailable(status)) return false;
  if (!status.ok()) errand.fail(status);
  bell_.Ring();
  lock.lock();
  errands_.pop_front();
  return true;
}

// A suspect has the worker to itself, so that blame is clear and no batch is lost with it again.
absl::Status Supervisor::Attempt(const Errand& errand, Transport& transport,
                                 const std::stop_token& stop) {
  if (!suspects_.Contains(errand.subject)) return errand.call(transport, stop);
  SENNIT_RETURN_IF_ERROR(suspects_.Verdict(errand.subject));
  dispatcher_.Close(options_.id, stop);
  absl::Status status = errand.call(transport, stop);
  if (absl::IsUnavailable(status)) return status;
  suspects_.Acquit(errand.subject);
  dispatcher_.Reopen(options_.id);
  return status;
}

bool Supervisor::Reload(Transport& transport, const std::vector<HostedStage>& stages) {
  for (const HostedStage& hosted : stages) {
    const PartitionId id = hosted.stage().id;
    {
      // It goes to the back, so that one which kills the worker does not keep the others out.
      const std::lock_guard lock(mutex_);
      const auto same = [&](const HostedStage& other) { return other.stage().id == id; };
      if (std::erase_if(hosted_, same) == 0) continue;
      hosted_.push_back(hosted);
    }
    const absl::Status status = Load(transport, hosted);
    if (absl::IsUnavailable(status)) return false;
    if (status.ok()) continue;
    Forget(id);
    hosted.mail->Put(status);
    bell_.Ring();
  }
  return true;
}

}  // namespace sennit
