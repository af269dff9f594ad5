// A worker process: the far end of transport/local_transport.cc. One thread reads batches and runs
// them, or two for a device. One answers control calls, and the main one sends heartbeats until the
// scheduler goes.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "compute/opencl/runtime/device_info.h"
#include "scheduler/cores.h"
#include "scheduler/ipc/child_process.h"
#include "scheduler/ipc/wire.h"
#include "scheduler/transport/heartbeat.h"
#include "scheduler/worker/entry_points.h"
#include "scheduler/worker/worker_host.h"

namespace sennit {
namespace {

// The regions that one batch may write to.
class OutputRegions {
 public:
  void AddSpare(std::shared_ptr<SharedRegion> region) { spares_.push_back(std::move(region)); }

  // The smallest spare that is large enough, or else a new region.
  absl::StatusOr<std::shared_ptr<SharedRegion>> operator()(size_t size) {
    auto best = spares_.end();
    for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
      const size_t capacity = (*spare)->bytes().size();
      if (capacity >= size && (best == spares_.end() || capacity < (*best)->bytes().size())) {
        best = spare;
      }
    }
    if (best == spares_.end()) {
      SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<SharedRegion> region, SharedRegion::Create(size));
      return made_.emplace_back(std::move(region));
    }
    std::shared_ptr<SharedRegion> region = std::move(*best);
    spares_.erase(best);
    return region;
  }

  const std::vector<std::shared_ptr<SharedRegion>>& made() const { return made_; }

 private:
  std::vector<std::shared_ptr<SharedRegion>> spares_;
  std::vector<std::shared_ptr<SharedRegion>> made_;
};

// Only a new process can open a lost device again.
absl::Status UnlessDeviceIsLost(const absl::Status& answered) {
  return absl::IsDataLoss(answered) ? answered : absl::OkStatus();
}

class BatchServer {
 public:
  BatchServer(WorkerHost& host, Channel channel) : host_(host), channel_(std::move(channel)) {}

  // Returns only when the channel has failed, the two ends no longer agree on the regions, or the
  // device is lost. Several threads may call it, and each then runs a batch of its own.
  absl::Status Serve() {
    while (true) {
      Batch batch;
      SENNIT_RETURN_IF_ERROR(Receive(batch));
      SENNIT_RETURN_IF_ERROR(Answer(batch));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Waking an idle core can take as long as the rest of a small request, above all in a virtual
  // machine. So if the last batch came within this time, the worker polls that long for the next.
  static constexpr std::chrono::milliseconds kLongestPoll{2};

  struct Batch {
    RunOrder order;
    OutputRegions outputs;
    // Of reading the inputs.
    absl::Status status;
  };

  absl::Status Receive(Batch& batch) {
    const std::lock_guard receiving(receive_mutex_);
    wire::RunRequest request;
    const Clock::time_point idle_from = Clock::now();
    while (batches_come_quickly_ && !channel_.WaitForInput({}) &&
           Clock::now() < idle_from + kLongestPoll) {
      std::this_thread::yield();
    }
    SENNIT_ASSIGN_OR_RETURN(std::vector<FileDescriptor> files, channel_.Receive(request));
    batches_come_quickly_ = Clock::now() < idle_from + kLongestPoll;
    const std::lock_guard lock(mutex_);
    SENNIT_RETURN_IF_ERROR(UpdateRegions(request, std::move(files)));
    for (const RegionId id : request.spare_regions()) batch.outputs.AddSpare(regions_.at(id));
    batch.order = {
        .batch = request.batch(), .partition = request.partition(), .threads = request.threads()};
    for (const wire::Tensor& message : request.inputs()) {
      absl::StatusOr<Tensor> input = FromWire(message, regions_);
      batch.status.Update(input.status());
      if (input.ok()) batch.order.inputs.push_back(*std::move(input));
    }
    return absl::OkStatus();
  }

  absl::Status UpdateRegions(const wire::RunRequest& request, std::vector<FileDescriptor> files) {
    for (const RegionId id : request.dead_regions()) regions_.erase(id);
    size_t file = 0;
    for (const RegionId id : request.new_regions()) {
      SENNIT_ASSIGN_OR_RETURN(regions_[id], SharedRegion::Open(id, std::move(files.at(file++))));
      regions_[id]->CloseFile();
    }
    return absl::OkStatus();
  }

  absl::Status Answer(Batch& batch) {
    wire::RunReply reply;
    reply.set_batch(batch.order.batch);
    const absl::Status status =
        batch.status.ok() ? Run(batch.order, batch.outputs, reply) : batch.status;
    if (!status.ok()) *reply.mutable_status() = ToWire(status);

    const std::lock_guard lock(mutex_);
    std::vector<int> files;
    for (const auto& region : batch.outputs.made()) {
      reply.add_new_regions(region->id());
      files.push_back(region->file());
      regions_[region->id()] = region;
    }
    SENNIT_RETURN_IF_ERROR(channel_.Send(reply, files));
    for (const auto& region : batch.outputs.made()) region->CloseFile();
    return UnlessDeviceIsLost(status);
  }

  absl::Status Run(const RunOrder& order, OutputRegions& regions, wire::RunReply& reply) {
    const auto source = [&](size_t size) { return regions(size); };
    const auto allocate = [&](DataType type, const Shape& shape) {
      return AllocateSendable(type, shape, source);
    };
    SENNIT_ASSIGN_OR_RETURN(RunOutput result, host_.Run(order, {.allocate_output = allocate}));
    for (Tensor& output : result.outputs) {
      SENNIT_ASSIGN_OR_RETURN(output, MakeSendable(std::move(output), source));
      *reply.add_outputs() = ToWire(output);
    }
    reply.set_compute_nanoseconds(result.compute.count());
    reply.set_pooled_bytes(result.pooled_bytes);
    return absl::OkStatus();
  }

  WorkerHost& host_;
  Channel channel_;
  // Taken before `mutex_`, which guards the regions and sending.
  std::mutex receive_mutex_;
  std::mutex mutex_;
  RegionsById regions_;
  // Guarded by `receive_mutex_`.
  bool batches_come_quickly_ = false;
};

absl::Status Control(WorkerHost& host, const wire::ControlRequest& request,
                     std::vector<FileDescriptor> files, wire::ControlReply& reply) {
  if (request.has_unload()) {
    host.Unload(request.unload().partition());
    return absl::OkStatus();
  }
  const PreparedModel model{std::move(files.at(0)), std::move(files.at(1))};
  if (request.has_survey()) {
    SENNIT_ASSIGN_OR_RETURN(const std::vector<std::string> refusals, host.Survey(model));
    for (const std::string& refusal : refusals) reply.add_refusals(refusal);
    return absl::OkStatus();
  }
  const wire::ControlRequest::Load& load = request.load();
  SENNIT_ASSIGN_OR_RETURN(const Partition partition, FromWire(load));
  SENNIT_ASSIGN_OR_RETURN(const LoadReport report, host.Load(load.partition(), model, partition));
  host.PrepareForBatches(load.partition(), model, partition);
  reply.set_arena_bytes(report.arena_bytes);
  return absl::OkStatus();
}

absl::Status ServeControl(WorkerHost& host, Channel& channel) {
  wire::ControlRequest request;
  while (true) {
    SENNIT_ASSIGN_OR_RETURN(std::vector<FileDescriptor> files, channel.Receive(request));
    wire::ControlReply reply;
    const absl::Status status = Control(host, request, std::move(files), reply);
    *reply.mutable_status() = ToWire(status);
    SENNIT_RETURN_IF_ERROR(channel.Send(reply));
    SENNIT_RETURN_IF_ERROR(UnlessDeviceIsLost(status));
  }
}

// A worker has nothing to save, and its other threads may be deep in a kernel.
[[noreturn]] void LeaveWorker(const absl::Status& why) {
  if (absl::IsUnavailable(why)) std::_Exit(EXIT_SUCCESS);
  absl::FPrintF(stderr, "sennit worker: %s\n", why.message());
  std::_Exit(EXIT_FAILURE);
}

[[noreturn]] void StartAndServe(const wire::ControlRequest& request,
                                const BackendFactory& make_backend, Channel& control,
                                Channel runs) {
  const WorkerSetup setup = FromWire(request.start());
  const absl::StatusOr<std::unique_ptr<WorkerHost>> host = WorkerHost::Create(setup, make_backend);
  wire::ControlReply reply;
  *reply.mutable_status() = ToWire(host.status());
  if (host.ok()) reply.set_backend((*host)->backend_name());
  if (!control.Send(reply).ok() || !host.ok()) std::_Exit(EXIT_FAILURE);

  BatchServer batches(**host, std::move(runs));
  std::vector<std::thread> batch_threads(setup.device ? kDeviceBatchesInFlight : 1);
  for (std::thread& thread : batch_threads) {
    thread = std::thread([&] { LeaveWorker(batches.Serve()); });
  }
  // A device's driver may start threads from this one, and then use them for batches.
  if (!setup.device) GiveWayToRequests();
  LeaveWorker(ServeControl(**host, control));
}

wire::DeviceList DescribeDevices() {
  wire::DeviceList list;
  *list.mutable_status() = ToWire(opencl::FindDevice("").status());
  for (const opencl::DeviceInfo& info : opencl::ListDevices()) {
    wire::DeviceList::Device& device = *list.add_devices();
    device.set_name(info.name);
    device.set_is_gpu(info.is_gpu);
    device.set_memory_bytes(info.memory_bytes);
  }
  return list;
}

}  // namespace

absl::Status LocalWorkerMain(const BackendFactory& make_backend) {
  SENNIT_ASSIGN_OR_RETURN(Channel control, ChildProcess::ConnectToParent());
  wire::ControlRequest request;
  SENNIT_ASSIGN_OR_RETURN(std::vector<FileDescriptor> files, control.Receive(request));
  if (request.has_list_devices()) return control.Send(DescribeDevices());
  const Channel heartbeats(std::move(files.at(1)));
  const std::thread control_thread(
      [&] { StartAndServe(request, make_backend, control, Channel(std::move(files.at(0)))); });
  SendHeartbeats(heartbeats, std::chrono::milliseconds(request.start().heartbeat_milliseconds()));
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace sennit
