#include "scheduler/dispatch/supervisor.h"

#include <algorithm>

namespace sennit {
namespace {

// The pause before a restart doubles from the first value. It stays short for a worker that does
// become ready, since requests may be waiting, and starts over after a long life.
constexpr std::chrono::milliseconds kFirstPause{5};
constexpr std::chrono::milliseconds kLongestPauseIfReady{200};
constexpr std::chrono::milliseconds kLongestPause{2000};
constexpr std::chrono::seconds kLongLife{5};
// Lives in a row that end before the worker is ready, some 7 s, after which nothing waits for it.
constexpr int kFailedLivesTolerated = 11;
// Between attempts to load a stage that a restarted worker refused.
constexpr std::chrono::seconds kReloadInterval{5};

}  // namespace

Supervisor::Supervisor(int id, WorkerSetup setup, TransportFactory make_transport,
                       Dispatcher& dispatcher, Observer& observer)
    : id_(id),
      setup_(std::move(setup)),
      make_transport_(std::move(make_transport)),
      dispatcher_(dispatcher),
      observer_(observer),
      info_{.id = id, .backend = setup_.backend},
      thread_([this](const std::stop_token& stop) { Main(stop); }) {}

WorkerInfo Supervisor::info() const {
  const int running = dispatcher_.RunningBatches(id_);
  const std::lock_guard lock(mutex_);
  WorkerInfo info = info_;
  info.running = running;
  return info;
}

std::future<absl::Status> Supervisor::Call(ControlCall call) {
  Errand errand{.call = std::move(call)};
  std::future<absl::Status> outcome = errand.outcome.get_future();
  const std::lock_guard lock(mutex_);
  if (stopped_) {
    errand.outcome.set_value(ShuttingDown());
  } else {
    errands_.push_back(std::move(errand));
    changed_.notify_all();
  }
  return outcome;
}

std::future<absl::Status> Supervisor::Host(std::shared_ptr<const Deployment> model, size_t stage,
                                           LoadReport& report) {
  return Call([this, hosted = HostedStage{std::move(model), stage}, &report](Transport& transport) {
    SENNIT_ASSIGN_OR_RETURN(report, transport.Load(hosted.stage().id, hosted.model->prepared,
                                                   hosted.stage().partition));
    dispatcher_.StageLoaded(id_, *hosted.model, hosted.index, absl::OkStatus());
    const std::lock_guard lock(mutex_);
    hosted_.push_back(hosted);
    return absl::OkStatus();
  });
}

void Supervisor::Drop(PartitionId id) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(hosted_, [&](const HostedStage& hosted) { return hosted.stage().id == id; });
  }
  Call([id](Transport& transport) { return transport.Unload(id); });
}

void Supervisor::Main(const std::stop_token& stop) {
  std::chrono::milliseconds pause = kFirstPause;
  int failed_lives = 0;
  while (!stop.stop_requested()) {
    const auto birth = std::chrono::steady_clock::now();
    const Life life = Live(stop);
    failed_lives = life.became_ready ? 0 : failed_lives + 1;
    const bool hopeless = failed_lives >= kFailedLivesTolerated;
    if (!ever_ready_ && (hopeless || !absl::IsUnavailable(life.loss.cause))) {
      first_start_.set_value(WithContext(life.loss.cause, "starting a worker"));
      break;
    }
    if (hopeless) GiveUp(life.loss.cause);

    if (std::chrono::steady_clock::now() - birth > kLongLife) pause = kFirstPause;
    pause = std::min(pause, life.became_ready ? kLongestPauseIfReady : kLongestPause);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, pause, [] { return false; });
    pause *= 2;
  }
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  FailErrands(ShuttingDown());
}

Supervisor::Life Supervisor::Live(const std::stop_token& stop) {
  const std::shared_ptr<Transport> transport = make_transport_();
  const absl::StatusOr<WorkerIdentity> identity = transport->Start(setup_, stop);
  if (!identity.ok()) {
    return Mourn({.cause = identity.status()}, Activity::kIdle, stop.stop_requested());
  }
  {
    const std::lock_guard lock(mutex_);
    info_.pid = identity->pid;
    info_.backend = identity->backend;
    info_.state = WorkerState::kStarting;
  }
  dispatcher_.WorkerStarted(id_, transport);

  // Whichever thread finds the worker lost ends the other's work.
  std::stop_source end;
  const std::stop_callback forward(stop, [&] { end.request_stop(); });
  Activity activity = Activity::kIdle;
  std::thread control([&] {
    activity = Control(*transport, end.get_token());
    end.request_stop();
  });
  const WorkerLoss loss = transport->Serve(
      [&](BatchId batch, absl::StatusOr<RunOutput> answer) {
        dispatcher_.BatchDone(id_, batch, std::move(answer));
      },
      end.get_token());
  end.request_stop();
  control.join();
  return Mourn(loss, activity, stop.stop_requested());
}

// A fault is held against a batch or an errand only if the worker was doing nothing else.
Supervisor::Life Supervisor::Mourn(const WorkerLoss& loss, Activity activity, bool stopping) {
  const WorkerInfo last = info();
  {
    const std::lock_guard lock(mutex_);
    info_.pid = 0;
    info_.state = WorkerState::kRestarting;
    info_.restarts += last.pid != 0 && !stopping ? 1 : 0;
  }
  if (ever_ready_ && !stopping) observer_.OnWorkerLost(last, loss.cause);
  errand_is_suspect_ = activity == Activity::kErrand && loss.faulted;
  if (activity == Activity::kErrand)
    ChargeFirstErrand(loss.cause, loss.faulted && last.running == 0);
  dispatcher_.WorkerLost(
      id_, {.cause = loss.cause, .faulted = loss.faulted && activity == Activity::kIdle});
  return {.loss = loss, .became_ready = last.state == WorkerState::kReady};
}

void Supervisor::ChargeFirstErrand(const absl::Status& cause, bool strike) {
  const std::lock_guard lock(mutex_);
  Errand& errand = errands_.front();
  if (errand.retries.Spend(strike)) return;
  errand.outcome.set_value(Error(absl::StatusCode::kInternal,
                                 "a worker was lost %d times while loading the model; last, %s",
                                 errand.retries.losses(), cause.message()));
  errands_.pop_front();
  errand_is_suspect_ = false;
}

void Supervisor::GiveUp(const absl::Status& cause) {
  const absl::Status failure = Error(absl::StatusCode::kUnavailable,
                                     "worker %d keeps failing to start: %s", id_, cause.message());
  std::unique_lock lock(mutex_);
  const std::vector<HostedStage> stages = hosted_;
  lock.unlock();
  for (const HostedStage& hosted : stages) {
    dispatcher_.StageLoaded(id_, *hosted.model, hosted.index, failure);
  }
  FailErrands(failure);
}

void Supervisor::FailErrands(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  for (Errand& errand : errands_) errand.outcome.set_value(cause);
  errands_.clear();
  errand_is_suspect_ = false;
}

Supervisor::Activity Supervisor::Control(Transport& transport, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::vector<HostedStage> missing = hosted_;
  lock.unlock();
  // While the worker is empty no batch can share the blame.
  if (errand_is_suspect_ && !RunFirstErrand(transport)) return Activity::kErrand;
  if (!Reload(transport, missing)) return Activity::kReloading;

  lock.lock();
  info_.state = WorkerState::kReady;
  lock.unlock();
  observer_.OnWorkerReady(info());
  if (!std::exchange(ever_ready_, true)) first_start_.set_value(absl::OkStatus());

  const auto has_errand = [&] { return !errands_.empty(); };
  while (true) {
    lock.lock();
    const bool errand = missing.empty()
                            ? changed_.wait(lock, stop, has_errand)
                            : changed_.wait_for(lock, stop, kReloadInterval, has_errand);
    lock.unlock();
    if (stop.stop_requested()) return Activity::kIdle;
    if (errand && !RunFirstErrand(transport)) return Activity::kErrand;
    if (!errand && !Reload(transport, missing)) return Activity::kReloading;
  }
}

bool Supervisor::RunFirstErrand(Transport& transport) {
  std::unique_lock lock(mutex_);
  // Other threads only append, which moves no element of a deque.
  Errand& errand = errands_.front();
  lock.unlock();
  const absl::Status status = errand.call(transport);
  if (absl::IsUnavailable(status)) return false;
  lock.lock();
  errand.outcome.set_value(status);
  errands_.pop_front();
  return true;
}

// Leaves in `missing` the stages that the worker refuses.
bool Supervisor::Reload(Transport& transport, std::vector<HostedStage>& missing) {
  for (const HostedStage& hosted : std::exchange(missing, {})) {
    const Stage& stage = hosted.stage();
    {
      // It goes to the back, so that one which kills the worker does not keep the others out.
      const std::lock_guard lock(mutex_);
      const auto same = [&](const HostedStage& other) { return other.stage().id == stage.id; };
      if (std::erase_if(hosted_, same) == 0) continue;
      hosted_.push_back(hosted);
    }
    const absl::Status status =
        transport.Load(stage.id, hosted.model->prepared, stage.partition).status();
    if (absl::IsUnavailable(status)) return false;
    dispatcher_.StageLoaded(id_, *hosted.model, hosted.index, status);
    if (!status.ok()) missing.push_back(hosted);
  }
  return true;
}

}  // namespace sennit
