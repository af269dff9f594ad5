// The worker's side of proto/worker_service.proto. The far end is transport/remote_transport.cc.
#include "scheduler/worker/listener.h"

#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <future>
#include <random>

#include "absl/strings/numbers.h"
#include "graph/core/status.h"
#include "proto/worker_service.grpc.pb.h"
#include "scheduler/cores.h"
#include "scheduler/devices.h"
#include "scheduler/prepare/cache_folder.h"
#include "scheduler/restart_pause.h"
#include "scheduler/transport/listen_address.h"
#include "scheduler/transport/local_transport.h"
#include "scheduler/transport/tls_credentials.h"
#include "scheduler/worker/control_call.h"

namespace sennit {
namespace {

// Between the listener and its process.
constexpr std::chrono::milliseconds kProcessHeartbeat{500};
constexpr int kLongestHeartbeatMilliseconds = 60'000;
// Under a memory limit, little shared memory is kept between batches.
constexpr size_t kIdleBytesIfLimited = size_t{16} << 20;

std::string MetadataValue(const grpc::ServerContext& context, const char* key) {
  const auto found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return "";
  return {found->second.begin(), found->second.end()};
}

absl::StatusOr<WorkerSetup> ChooseSetup(const ListenerOptions& options,
                                        const std::filesystem::path& cache_dir) {
  const auto devices = ChooseDevices(options.backend, options.devices, options.worker_command);
  if (devices.ok() && !devices->empty()) {
    options.log("computing on " + devices->front().name);
    return SetupForDevice(devices->front(), options.memory_bytes, cache_dir);
  }
  if (!devices.ok()) {
    if (DemandsDevice(options.backend, options.devices)) return devices.status();
    options.log(absl::StrFormat("going on without a GPU: %s", devices.status().message()));
  }
  return WorkerSetup{.backend = options.backend,
                     .threads = options.threads > 0 ? options.threads : AvailableCores(),
                     .memory_bytes = options.memory_bytes};
}

class GrpcListener final : public Listener, private wire::Worker::Service {
 public:
  GrpcListener(ListenerOptions options, WorkerSetup setup, std::unique_ptr<CacheFolder> folder)
      : options_(std::move(options)),
        setup_(std::move(setup)),
        folder_(std::move(folder)),
        cache_(folder_->path(), options_.cache_bytes),
        regions_(std::make_shared<RegionPool>(
            options_.memory_bytes > 0 ? kIdleBytesIfLimited : RegionPool::kMaxIdleBytes)) {}

  ~GrpcListener() override {
    if (!server_) return;
    server_->GetHealthCheckService()->Shutdown();
    std::unique_lock lock(mutex_);
    draining_ = true;
    changed_.notify_all();
    if (worker_) worker_->Drain();
    changed_.wait(lock, [&] { return sessions_ == 0; });
    lock.unlock();
    // Ending the process ends any load that a call still waits for.
    supervisor_ = {};
    server_->Shutdown(std::chrono::system_clock::now());
    server_.reset();
  }

  absl::Status Open(const std::string& host,
                    const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(options_.address, credentials, &port);
    for (const auto& [name, value] : ConnectionSettings()) builder.AddChannelArgument(name, value);
    // By default a second worker would share the port, and get half of the connections.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "cannot listen on %s; choose a free port, and an address of this machine",
                   options_.address);
    }
    address_ = absl::StrFormat("%s:%d", host, port);
    server_->GetHealthCheckService()->SetServingStatus(false);
    std::future<absl::Status> started = first_start_.get_future();
    supervisor_ = std::jthread([this](const std::stop_token& stop) { Supervise(stop); });
    return WithContext(started.get(), "starting a worker");
  }

  std::string address() const override { return address_; }

 private:
  using SessionStream = grpc::ServerReaderWriter<wire::Frame, wire::Frame>;

  grpc::Status Session(grpc::ServerContext* context, SessionStream* stream) override {
    const std::string version = MetadataValue(*context, kVersionKey);
    if (version != WorkerVersion()) {
      return {grpc::StatusCode::FAILED_PRECONDITION,
              absl::StrFormat("the worker is Sennit %s, and the front end is %s; they must match",
                              WorkerVersion(), version.empty() ? "unknown" : version)};
    }
    int milliseconds = 0;
    if (!absl::SimpleAtoi(MetadataValue(*context, kHeartbeatKey), &milliseconds) ||
        milliseconds < 1 || milliseconds > kLongestHeartbeatMilliseconds) {
      return {grpc::StatusCode::FAILED_PRECONDITION, "heartbeats must be 1 ms to 1 minute apart"};
    }
    const std::chrono::milliseconds interval(milliseconds);

    std::unique_lock lock(mutex_);
    // After a crash front ends are back before the process is. They wait for twice this long.
    const auto is_up = [&] { return worker_ && !worker_->IsLost(); };
    changed_.wait_for(lock, 5 * interval, [&] { return is_up() || draining_; });
    if (draining_) return {grpc::StatusCode::UNAVAILABLE, "the worker is draining"};
    if (!is_up()) return {grpc::StatusCode::UNAVAILABLE, "the worker is starting"};
    const std::shared_ptr<SharedWorker> worker = worker_;
    ++sessions_;
    lock.unlock();

    const std::string peer = context->peer();
    options_.log(absl::StrFormat("front end %s joined", peer));
    Link link(*stream, *context, interval);
    const SessionId id = worker->Join(link);
    const absl::Status end = AcceptBatches(link, *worker, id);
    link.HangUp();
    worker->Leave(id);
    options_.log(absl::StrFormat("front end %s left: %s", peer, end.message()));

    lock.lock();
    --sessions_;
    changed_.notify_all();
    lock.unlock();
    return grpc::Status::OK;
  }

  // Until the session ends.
  absl::Status AcceptBatches(Link& link, SharedWorker& worker, SessionId id) {
    // Elements go from the wire to where the process will read them.
    const auto allocate = [&](size_t size) -> absl::StatusOr<std::shared_ptr<Buffer>> {
      if (size <= kMaxInlineBytes) return Buffer::Allocate(size);
      return regions_->Borrow(size);
    };
    wire::Frame frame;
    while (true) {
      SENNIT_RETURN_IF_ERROR(link.Receive(frame));
      if (!frame.has_batch()) return link.RejectPeer("a frame out of place");
      absl::StatusOr<std::vector<Tensor>> inputs =
          link.ReceiveTensors(frame, allocate, options_.memory_bytes);
      if (absl::IsUnavailable(inputs.status())) return inputs.status();
      worker.Run(id, frame.batch(), std::move(inputs));
    }
  }

  grpc::Status Control(grpc::ServerContext* context, ControlCallStream* stream) override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<SharedWorker> worker = worker_;
    lock.unlock();
    if (worker) AnswerControlCall(*context, *stream, *worker, cache_);
    return grpc::Status::OK;
  }

  void Supervise(const std::stop_token& stop) {
    absl::StatusOr<std::shared_ptr<SharedWorker>> worker = StartProcess(stop);
    if (!worker.ok()) return first_start_.set_value(worker.status());
    Publish(*worker);
    first_start_.set_value(absl::OkStatus());
    for (RestartPause pause;;) {
      const auto birth = std::chrono::steady_clock::now();
      const absl::Status cause = worker.ok() ? (*worker)->Serve(stop).cause : worker.status();
      Publish(nullptr);
      if (stop.stop_requested()) return;
      options_.log(absl::StrFormat("restarting the worker process: %s", cause.message()));
      const auto life = std::chrono::steady_clock::now() - birth;
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, pause.After(life, worker.ok()), [] { return false; });
      lock.unlock();
      worker = StartProcess(stop);
      if (worker.ok()) Publish(*worker);
    }
  }

  absl::StatusOr<std::shared_ptr<SharedWorker>> StartProcess(const std::stop_token& stop) const {
    std::unique_ptr<Transport> transport = MakeLocalTransport(
        options_.worker_command, kProcessHeartbeat, options_.max_run_time, regions_);
    SENNIT_ASSIGN_OR_RETURN(const WorkerIdentity identity, transport->Start(setup_, stop));
    wire::Frame::Welcome welcome;
    welcome.set_pid(getpid());
    std::random_device source;
    welcome.set_instance(std::uniform_int_distribution<uint64_t>(1)(source));
    welcome.set_backend(identity.backend);
    welcome.set_threads(setup_.threads);
    welcome.set_memory_bytes(setup_.memory_bytes);
    if (setup_.device) welcome.set_device_bytes(setup_.device->memory_bytes);
    return std::make_shared<SharedWorker>(std::move(transport), std::move(welcome));
  }

  void Publish(std::shared_ptr<SharedWorker> worker) {
    server_->GetHealthCheckService()->SetServingStatus(worker != nullptr);
    const std::lock_guard lock(mutex_);
    worker_ = std::move(worker);
    changed_.notify_all();
  }

  const ListenerOptions options_;
  const WorkerSetup setup_;
  const std::unique_ptr<CacheFolder> folder_;
  const ExcerptCache cache_;
  const std::shared_ptr<RegionPool> regions_;
  std::string address_;
  std::promise<absl::Status> first_start_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  // Null between two lives.
  std::shared_ptr<SharedWorker> worker_;
  int sessions_ = 0;
  bool draining_ = false;

  std::unique_ptr<grpc::Server> server_;
  std::jthread supervisor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(ListenerOptions options) {
  SENNIT_ASSIGN_OR_RETURN(const ListenAddress address, ParseListenAddress(options.address));
  const TlsFiles& tls = options.tls;
  if (!tls.empty() && (tls.certificate.empty() || tls.key.empty() || tls.authority.empty())) {
    return Invalid("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca");
  }
  if (tls.empty() && !address.loopback && !options.insecure) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "anyone who can reach %s could use this worker and read its tensors; give "
                 "--tls-cert, --tls-key and --tls-ca, or --insecure on a network that you trust",
                 options.address);
  }
  SENNIT_ASSIGN_OR_RETURN(const auto credentials, ServerCredentialsFrom(tls));
  SENNIT_ASSIGN_OR_RETURN(auto folder, CacheFolder::Open(options.cache_dir));
  SENNIT_ASSIGN_OR_RETURN(WorkerSetup setup, ChooseSetup(options, folder->path()));
  auto listener =
      std::make_unique<GrpcListener>(std::move(options), std::move(setup), std::move(folder));
  SENNIT_RETURN_IF_ERROR(listener->Open(address.host, credentials));
  return listener;
}

}  // namespace sennit
