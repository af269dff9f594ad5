// A worker maps a region the first time that it meets it, and keeps it mapped while the pool keeps
// it. Output sizes are known only to the worker, so each batch comes with spare regions as large as
// the partition's recent outputs. If those do not do, the worker makes one and the pool adopts it.
#include "scheduler/transport/local_transport.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"
#include "scheduler/transport/heartbeat.h"

namespace sennit {
namespace {

// Finding an OpenCL device can take seconds.
constexpr std::chrono::seconds kWorkerStartLimit{60};

std::array<int, 2> FilesOf(const PreparedModel& model) {
  return {model.graph_file.get(), model.weights_file.get()};
}

class LocalTransport final : public Transport {
 public:
  LocalTransport(Command command, std::chrono::milliseconds heartbeat_interval,
                 std::chrono::milliseconds max_run_time, std::shared_ptr<RegionPool> pool)
      : command_(std::move(command)),
        heartbeat_interval_(heartbeat_interval),
        max_run_time_(max_run_time),
        pool_(std::move(pool)) {}

  absl::StatusOr<WorkerIdentity> Start(const WorkerSetup& setup,
                                       const std::stop_token& stop) override {
    SENNIT_ASSIGN_OR_RETURN(auto ends, Channel::SocketPair());
    runs_ = Channel(std::move(ends.first));
    SENNIT_ASSIGN_OR_RETURN(auto heartbeat_ends, Channel::SocketPair());
    SENNIT_ASSIGN_OR_RETURN(process_, ChildProcess::Spawn(command_));
    Channel& control = process_->channel();
    const std::stop_callback interrupt(stop, [&] { control.HangUp(); });
    watch_.emplace(
        Channel(std::move(heartbeat_ends.first)), process_->pid(), heartbeat_interval_,
        [this] { AgeBatches(); }, [this] { Abandon(Stall::kFrozen); });

    wire::ControlRequest request;
    *request.mutable_start() = ToWire(setup);
    request.mutable_start()->set_heartbeat_milliseconds(heartbeat_interval_.count());
    if (control.Send(request, std::array{ends.second.get(), heartbeat_ends.second.get()}).ok() &&
        !control.WaitForInput(kWorkerStartLimit)) {
      return Error(absl::StatusCode::kDeadlineExceeded, "the worker did not start within %d s",
                   kWorkerStartLimit.count());
    }
    wire::ControlReply reply;
    if (!control.Receive(reply).ok()) return EndWorker().cause;
    SENNIT_RETURN_IF_ERROR(FromWire(reply.status()));
    return WorkerIdentity{.pid = process_->pid(), .backend = reply.backend()};
  }

  WorkerLoss Serve(AnswerSink sink, const std::stop_token& stop) override {
    const std::stop_callback interrupt(stop, [&] { runs_.HangUp(); });
    wire::RunReply reply;
    while (true) {
      absl::StatusOr<std::vector<FileDescriptor>> files = runs_.Receive(reply);
      if (!files.ok()) return EndWorker();
      absl::StatusOr<RunOutput> answer = Decode(reply, *std::move(files));
      sink(reply.batch(), std::move(answer));
    }
  }

  absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) override {
    wire::ControlRequest request;
    request.mutable_survey();
    SENNIT_ASSIGN_OR_RETURN(const wire::ControlReply reply, Call(request, FilesOf(model)));
    return std::vector<std::string>(reply.refusals().begin(), reply.refusals().end());
  }

  absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                  const Partition& partition) override {
    wire::ControlRequest request;
    *request.mutable_load() = ToWire(id, partition);
    SENNIT_ASSIGN_OR_RETURN(const wire::ControlReply reply, Call(request, FilesOf(model)));
    return LoadReport{.arena_bytes = reply.arena_bytes()};
  }

  absl::Status Unload(PartitionId id) override {
    {
      const std::lock_guard lock(mutex_);
      output_sizes_.erase(id);
    }
    wire::ControlRequest request;
    request.mutable_unload()->set_partition(id);
    return Call(request, {}).status();
  }

  absl::Status Run(RunOrder order) override {
    wire::RunRequest request;
    request.set_batch(order.batch);
    request.set_partition(order.partition);
    request.set_threads(order.threads);
    SentBatch batch{.partition = order.partition};
    for (Tensor& input : order.inputs) {
      SENNIT_ASSIGN_OR_RETURN(input, pool_->Share(std::move(input)));
      *request.add_inputs() = ToWire(input);
      if (const auto region = SharedRegion::Of(input)) batch.regions[region->id()] = region;
    }

    const std::lock_guard sending(send_mutex_);
    std::vector<int> files;
    {
      const std::lock_guard lock(mutex_);
      SENNIT_RETURN_IF_ERROR(AddSpares(batch, request));
      files = IntroduceRegions(batch.regions, request);
      sent_[order.batch] = std::move(batch);
    }
    // The files stay open: the answer that frees them cannot come before they are sent.
    // If this fails, `Serve` reports the loss.
    if (!runs_.Send(request, files).ok()) runs_.HangUp();
    return absl::OkStatus();
  }

 private:
  enum class Stall : uint8_t { kNone, kFrozen, kHung };
  struct SentBatch {
    PartitionId partition = 0;
    // Inputs and spares, kept from the pool while the worker may use them.
    RegionsById regions;
    // Counted in heartbeats, so that a pause of the whole machine adds nothing.
    std::chrono::milliseconds age{0};
  };

  absl::StatusOr<wire::ControlReply> Call(const wire::ControlRequest& request,
                                          std::span<const int> files) {
    Channel& control = process_->channel();
    wire::ControlReply reply;
    if (!control.Send(request, files).ok() || !control.Receive(reply).ok()) {
      runs_.HangUp();
      return absl::UnavailableError("the worker is lost");
    }
    SENNIT_RETURN_IF_ERROR(FromWire(reply.status()));
    return reply;
  }

  void AgeBatches() {
    const std::lock_guard lock(mutex_);
    for (auto& [id, batch] : sent_) {
      // The first beat may have come at once.
      if (batch.age >= max_run_time_) return Abandon(Stall::kHung);
      batch.age += heartbeat_interval_;
    }
  }

  // Wakes every thread that waits for the worker. The one in `Start` or `Serve` then ends it.
  void Abandon(Stall stall) {
    stall_ = stall;
    runs_.HangUp();
    process_->channel().HangUp();
  }

  WorkerLoss EndWorker() {
    const ProcessExit exit = process_->End();
    process_->channel().HangUp();
    if (stall_ == Stall::kFrozen)
      return {.cause = absl::UnavailableError("the worker was frozen, and was killed")};
    if (stall_ == Stall::kHung) {
      return {.cause = Error(absl::StatusCode::kUnavailable,
                             "the worker was killed when a run passed --max-run-time, %g s",
                             std::chrono::duration<double>(max_run_time_).count()),
              .faulted = true};
    }
    return {.cause = Error(absl::StatusCode::kUnavailable, "the worker %s", exit.Describe()),
            .faulted = exit.faulted()};
  }

  absl::Status AddSpares(SentBatch& batch, wire::RunRequest& request) {
    for (const size_t size : output_sizes_[batch.partition]) {
      if (size <= kMaxInlineBytes) continue;
      SENNIT_ASSIGN_OR_RETURN(const std::shared_ptr<SharedRegion> spare, pool_->Borrow(size));
      request.add_spare_regions(spare->id());
      batch.regions[spare->id()] = spare;
    }
    return absl::OkStatus();
  }

  // Returns the files of the regions that the worker lacks.
  std::vector<int> IntroduceRegions(const RegionsById& regions, wire::RunRequest& request) {
    std::vector<int> files;
    for (const auto& [id, region] : regions) {
      if (!mapped_.try_emplace(id, region->lifetime()).second) continue;
      request.add_new_regions(id);
      files.push_back(region->file());
    }
    // A dead region costs the worker only addresses, so it is enough to look when there are more.
    if (mapped_.size() > mapped_at_last_sweep_) {
      absl::erase_if(mapped_, [&](const auto& entry) {
        const bool dead = entry.second.expired();
        if (dead) request.add_dead_regions(entry.first);
        return dead;
      });
      mapped_at_last_sweep_ = mapped_.size();
    }
    return files;
  }

  absl::StatusOr<RunOutput> Decode(const wire::RunReply& reply, std::vector<FileDescriptor> files) {
    const std::lock_guard lock(mutex_);
    auto sent = sent_.extract(reply.batch());
    if (sent.empty() || std::ssize(files) != reply.new_regions_size()) {
      runs_.HangUp();
      return absl::InternalError("the worker's answer is malformed");
    }
    SentBatch& batch = sent.mapped();
    auto file = files.begin();
    for (const RegionId id : reply.new_regions()) {
      std::weak_ptr<const void>& lifetime = mapped_[id];
      SENNIT_ASSIGN_OR_RETURN(auto region, SharedRegion::Open(id, std::move(*file++)));
      lifetime = region->lifetime();
      batch.regions[id] = pool_->Adopt(std::move(region));
    }
    SENNIT_RETURN_IF_ERROR(FromWire(reply.status()));

    RunOutput result{.compute = std::chrono::nanoseconds(reply.compute_nanoseconds()),
                     .pooled_bytes = reply.pooled_bytes()};
    for (const wire::Tensor& output : reply.outputs()) {
      SENNIT_ASSIGN_OR_RETURN(result.outputs.emplace_back(), FromWire(output, batch.regions));
    }
    RememberSizes(result.outputs, output_sizes_[batch.partition]);
    return result;
  }

  // A maximum that fades, so that mixed sizes fit and one huge request is forgotten.
  static void RememberSizes(const std::vector<Tensor>& outputs, std::vector<size_t>& sizes) {
    sizes.resize(outputs.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      const size_t faded = std::min(sizes[i] - (sizes[i] / 32), RegionPool::kMaxIdleBytes / 4);
      sizes[i] = std::max(outputs[i].bytes().size(), faded);
    }
  }

  const Command command_;
  const std::chrono::milliseconds heartbeat_interval_;
  const std::chrono::milliseconds max_run_time_;
  const std::shared_ptr<RegionPool> pool_;
  std::unique_ptr<ChildProcess> process_;
  Channel runs_;
  std::atomic<Stall> stall_ = Stall::kNone;

  // Keeps messages whole, and in the order in which they introduce regions. Taken before `mutex_`.
  std::mutex send_mutex_;
  std::mutex mutex_;
  absl::flat_hash_map<BatchId, SentBatch> sent_;
  absl::flat_hash_map<PartitionId, std::vector<size_t>> output_sizes_;
  // The regions that the worker has mapped.
  absl::flat_hash_map<RegionId, std::weak_ptr<const void>> mapped_;
  size_t mapped_at_last_sweep_ = 0;

  // Last, since its thread uses the others.
  std::optional<HeartbeatWatch> watch_;
};

}  // namespace

std::unique_ptr<Transport> MakeLocalTransport(Command command,
                                              std::chrono::milliseconds heartbeat_interval,
                                              std::chrono::milliseconds max_run_time,
                                              std::shared_ptr<RegionPool> pool) {
  return std::make_unique<LocalTransport>(std::move(command), heartbeat_interval, max_run_time,
                                          std::move(pool));
}

}  // namespace sennit
