// A worker process: the far end of transport/local_transport.cc. One thread reads batches and runs
// them, one answers control calls, and the main one sends heartbeats until the scheduler goes.
#include <algorithm>
#include <cstdlib>
#include <thread>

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

class BatchServer {
 public:
  BatchServer(WorkerHost& host, Channel channel) : host_(host), channel_(std::move(channel)) {}

  // Returns only when the channel has failed, or the two ends no longer agree on the regions.
  absl::Status Serve() {
    wire::RunRequest request;
    while (true) {
      SENNIT_ASSIGN_OR_RETURN(std::vector<FileDescriptor> files, channel_.Receive(request));
      SENNIT_RETURN_IF_ERROR(UpdateRegions(request, std::move(files)));
      SENNIT_RETURN_IF_ERROR(Answer(request));
    }
  }

 private:
  absl::Status UpdateRegions(const wire::RunRequest& request, std::vector<FileDescriptor> files) {
    for (const RegionId id : request.dead_regions()) regions_.erase(id);
    size_t file = 0;
    for (const RegionId id : request.new_regions()) {
      SENNIT_ASSIGN_OR_RETURN(regions_[id], SharedRegion::Open(id, std::move(files.at(file++))));
      regions_[id]->CloseFile();
    }
    return absl::OkStatus();
  }

  absl::Status Answer(const wire::RunRequest& request) {
    OutputRegions outputs;
    for (const RegionId id : request.spare_regions()) outputs.AddSpare(regions_.at(id));
    wire::RunReply reply;
    reply.set_batch(request.batch());
    if (const absl::Status status = Run(request, outputs, reply); !status.ok()) {
      *reply.mutable_status() = ToWire(status);
    }

    std::vector<int> files;
    for (const auto& region : outputs.made()) {
      reply.add_new_regions(region->id());
      files.push_back(region->file());
      regions_[region->id()] = region;
    }
    SENNIT_RETURN_IF_ERROR(channel_.Send(reply, files));
    for (const auto& region : outputs.made()) region->CloseFile();
    return absl::OkStatus();
  }

  absl::Status Run(const wire::RunRequest& request, OutputRegions& regions, wire::RunReply& reply) {
    RunOrder order{.partition = request.partition(), .threads = request.threads()};
    for (const wire::Tensor& input : request.inputs()) {
      SENNIT_ASSIGN_OR_RETURN(order.inputs.emplace_back(), FromWire(input, regions_));
    }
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
    return absl::OkStatus();
  }

  WorkerHost& host_;
  Channel channel_;
  RegionsById regions_;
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
  const absl::StatusOr<std::unique_ptr<WorkerHost>> host =
      WorkerHost::Create({.backend = request.start().backend(),
                          .threads = request.start().threads(),
                          .memory_bytes = request.start().memory_bytes()},
                         make_backend);
  wire::ControlReply reply;
  *reply.mutable_status() = ToWire(host.status());
  if (host.ok()) reply.set_backend((*host)->backend_name());
  if (!control.Send(reply).ok() || !host.ok()) std::_Exit(EXIT_FAILURE);

  BatchServer batches(**host, std::move(runs));
  const std::thread batch_thread([&] { LeaveWorker(batches.Serve()); });
  LeaveWorker(ServeControl(**host, control));
}

}  // namespace

absl::Status LocalWorkerMain(const BackendFactory& make_backend) {
  SENNIT_ASSIGN_OR_RETURN(Channel control, ChildProcess::ConnectToParent());
  wire::ControlRequest request;
  SENNIT_ASSIGN_OR_RETURN(std::vector<FileDescriptor> files, control.Receive(request));
  const Channel heartbeats(std::move(files.at(1)));
  const std::thread control_thread(
      [&] { StartAndServe(request, make_backend, control, Channel(std::move(files.at(0)))); });
  SendHeartbeats(heartbeats, std::chrono::milliseconds(request.start().heartbeat_milliseconds()));
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace sennit
