#include "scheduler/scheduler.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include "scheduler/cores.h"
#include "scheduler/devices.h"
#include "scheduler/fleet/deployed_model.h"
#include "scheduler/prepare/preparer.h"
#include "scheduler/transport/tls_credentials.h"

namespace sennit {
namespace {

constexpr int kMostDefaultWorkers = 4;
// Every worker has a pool with a thread for each core.
constexpr int kMostWorkers = 256;
constexpr int kMostThreads = 1024;

absl::Status ResolveDefaults(SchedulerOptions& options) {
  if (options.workers < 0 || options.workers > kMostWorkers) {
    return Invalid("the number of workers is %d; the most is %d", options.workers, kMostWorkers);
  }
  if (options.threads < 0 || options.threads > kMostThreads) {
    return Invalid("the number of threads is %d; the most is %d", options.threads, kMostThreads);
  }
  if (options.backends.empty()) return Invalid("no backend is named");
  const TlsFiles& tls = options.remote.tls;
  if (!tls.empty() && (tls.certificate.empty() || tls.key.empty() || tls.authority.empty())) {
    return Invalid("TLS to workers needs all three of a certificate, its key and an authority");
  }
  // They are read again for each connection, but a mistake should not wait for one.
  if (!tls.empty()) SENNIT_RETURN_IF_ERROR(ChannelCredentialsFrom(tls).status());
  if (options.workers == 0 && options.remote.names.empty()) {
    options.workers = std::min(AvailableCores(), kMostDefaultWorkers);
  }
  if (options.threads == 0) options.threads = AvailableCores();
  static Observer deaf;
  if (options.observer == nullptr) options.observer = &deaf;
  return absl::OkStatus();
}

// By id.
absl::StatusOr<std::vector<WorkerSetup>> LocalWorkers(const SchedulerOptions& options,
                                                      const std::filesystem::path& cache_dir) {
  std::vector<WorkerSetup> setups;
  for (int id = 0; id < options.workers; ++id) {
    const std::string& backend = options.backends[id % options.backends.size()];
    setups.push_back({.backend = TargetOfBackend(backend) == Target::kCpu ? backend : "cpu",
                      .threads = options.threads,
                      .memory_bytes = options.worker_memory});
  }
  // With no local workers, it is the remote ones that have the devices.
  if (setups.empty() && options.devices.numbers.empty()) return setups;
  const std::string& backend = options.backends.front();
  const auto devices = ChooseDevices(backend, options.devices, options.worker_command);
  if (!devices.ok()) {
    if (DemandsDevice(backend, options.devices)) return devices.status();
    options.observer->OnNoDevice(devices.status());
    return setups;
  }
  for (const DeviceSetup& device : *devices) {
    setups.push_back(SetupForDevice(device, options.worker_memory, cache_dir));
  }
  return setups;
}

// Each large tensor of a waiting request is an open file, and the usual soft limit is 1024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

absl::StatusOr<InferResult> Model::InferAndWait(InferRequest request) {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<InferResult>>>();
  std::future<absl::StatusOr<InferResult>> answer = promise->get_future();
  Infer(std::move(request),
        [promise](absl::StatusOr<InferResult> result) { promise->set_value(std::move(result)); });
  return answer.get();
}

struct Scheduler::Parts {
  std::unique_ptr<Preparer> preparer;
  std::shared_ptr<Fleet> fleet;
  int threads = 0;
  std::atomic<uint64_t> loads = 0;
  std::stop_source stop_loads;
  std::once_flag shutdown;
};

absl::StatusOr<std::unique_ptr<Scheduler>> Scheduler::Start(SchedulerOptions options) {
  SENNIT_RETURN_IF_ERROR(ResolveDefaults(options));
  std::vector<WorkerName> names;
  for (const std::string& text : options.remote.names) {
    SENNIT_ASSIGN_OR_RETURN(names.emplace_back(), WorkerName::Parse(text));
  }
  RaiseOpenFileLimit();
  auto parts = std::make_unique<Parts>();
  SENNIT_ASSIGN_OR_RETURN(parts->preparer, Preparer::Create(options.prepare));
  SENNIT_ASSIGN_OR_RETURN(const std::vector<WorkerSetup> local,
                          LocalWorkers(options, parts->preparer->cache_dir()));
  parts->fleet = std::make_shared<Fleet>(options, local, names);
  parts->threads = options.threads;
  std::unique_ptr<Scheduler> scheduler(new Scheduler(std::move(parts)));
  SENNIT_RETURN_IF_ERROR(scheduler->parts_->fleet->roster.WaitForLocalWorkers());
  return scheduler;
}

Scheduler::Scheduler(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Scheduler::~Scheduler() { Shutdown({}); }

absl::StatusOr<std::shared_ptr<Model>> Scheduler::Load(const std::filesystem::path& file,
                                                       const ModelOptions& options) {
  const std::stop_token stop = parts_->stop_loads.get_token();
  if (stop.stop_requested()) return ShuttingDown();
  SENNIT_ASSIGN_OR_RETURN(PreparedModel prepared, parts_->preparer->Prepare(file, options, stop));
  return Deploy(parts_->fleet, std::move(prepared), options, parts_->loads++);
}

absl::StatusOr<Tensor> Scheduler::AllocateTensor(DataType type, Shape shape) {
  return parts_->fleet->regions->Allocate(type, std::move(shape));
}

std::vector<WorkerInfo> Scheduler::workers() const { return parts_->fleet->roster.List(); }

SharedMemoryUse Scheduler::shared_memory() const {
  const RegionPool& regions = *parts_->fleet->regions;
  return {.busy_bytes = regions.lent_bytes(), .idle_bytes = regions.idle_bytes()};
}

int Scheduler::threads() const { return parts_->threads; }

bool Scheduler::ready() const {
  const std::vector<WorkerInfo> all = workers();
  return parts_->fleet->dispatcher.accepting() && parts_->fleet->placer.serving() &&
         std::any_of(all.begin(), all.end(),
                     [](const WorkerInfo& worker) { return worker.state == WorkerState::kReady; });
}

void Scheduler::Shutdown(std::chrono::milliseconds grace) {
  std::call_once(parts_->shutdown, [&] {
    Fleet& fleet = *parts_->fleet;
    parts_->stop_loads.request_stop();
    fleet.dispatcher.Drain(grace);
    fleet.placer.Stop();
    fleet.roster.Stop();
    fleet.dispatcher.FailRemaining();
  });
}

}  // namespace sennit
