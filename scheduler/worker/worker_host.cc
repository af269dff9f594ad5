#include "scheduler/worker/worker_host.h"

#include <malloc.h>

#include <algorithm>

#include "compute/opencl/runtime/device_info.h"

namespace sennit {
namespace {

// A partition may have come over the network.
absl::Status CheckPartitionOf(const Graph& graph, const Partition& partition) {
  const auto exists = [&](ValueId value) { return value >= 0 && value < std::ssize(graph.values); };
  std::vector<bool> defined(graph.values.size());
  const auto readable = [&](ValueId value) {
    return exists(value) && (defined[value] || graph.info(value).constant);
  };
  for (const ValueId value : partition.inputs) {
    if (!exists(value)) return Invalid("a partition's input %d is not in the graph", value);
    defined[value] = true;
  }
  int32_t last = -1;
  for (const int32_t position : partition.nodes) {
    if (position <= std::exchange(last, position) || position >= std::ssize(graph.nodes)) {
      return Invalid("a partition's node %d is out of order, or not in the graph", position);
    }
    const Node& node = graph.nodes[position];
    for (const ValueId value : node.inputs) {
      if (value == kNoValue || readable(value)) continue;
      return Invalid("a partition lacks an input of %s", Describe(node));
    }
    for (const ValueId value : node.outputs) defined[value] = true;
  }
  for (const ValueId value : partition.outputs) {
    if (!readable(value)) return Invalid("a partition does not compute its output %d", value);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Backend>> OpenDevice(const DeviceSetup& device,
                                                    const BackendFactory& make_backend) {
  const std::string number = std::to_string(device.number);
  SENNIT_ASSIGN_OR_RETURN(const opencl::DeviceInfo found, opencl::FindDevice(number));
  // When a device drops out, the next one takes its number.
  if (found.name != device.name) {
    return Error(absl::StatusCode::kNotFound, "OpenCL device %d was %s, and is now %s",
                 device.number, device.name, found.name);
  }
  return make_backend("opencl:" + number,
                      {.cache_dir = device.program_dir, .tuning_dir = device.tuning_dir});
}

// One thread at a time. Where another allocator stands in for glibc's (a preloaded tcmalloc, a
// sanitizer), this call is what initialises glibc's, and two threads doing that corrupt it.
void TrimHeap() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  malloc_trim(0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerHost>> WorkerHost::Create(const WorkerSetup& setup,
                                                               const BackendFactory& make_backend) {
  SENNIT_ASSIGN_OR_RETURN(
      std::shared_ptr<Backend> backend,
      setup.device ? OpenDevice(*setup.device, make_backend) : make_backend(setup.backend, {}));
  return std::unique_ptr<WorkerHost>(new WorkerHost(std::move(backend), setup));
}

WorkerHost::WorkerHost(std::shared_ptr<Backend> backend, const WorkerSetup& setup)
    : backend_(std::move(backend)), on_device_(setup.device.has_value()), pool_(setup.threads) {
  if (setup.memory_bytes > 0) account_.emplace(setup.memory_bytes, *backend_);
}

absl::StatusOr<std::vector<std::string>> WorkerHost::Survey(const PreparedModel& model) const {
  SENNIT_ASSIGN_OR_RETURN(const Graph graph, model.Import());
  std::vector<std::string> refusals;
  for (const Node& node : graph.nodes) {
    const absl::Status support = backend_->Supports(graph, node);
    const bool unexplained = !support.ok() && support.message().empty();
    refusals.emplace_back(unexplained ? "not supported" : support.message());
  }
  return refusals;
}

absl::StatusOr<LoadReport> WorkerHost::Load(PartitionId id, const PreparedModel& model,
                                            const Partition& partition) {
  SENNIT_ASSIGN_OR_RETURN(const Graph graph, model.Import());
  SENNIT_RETURN_IF_ERROR(CheckPartitionOf(graph, partition));
  absl::StatusOr<std::shared_ptr<const Executable>> executable = Lower(id, graph, partition);
  if (!executable.ok()) {
    Unload(id);
    return executable.status();
  }
  const LoadReport report{.arena_bytes = (*executable)->memory_use().arena_bytes};
  const std::lock_guard lock(mutex_);
  partitions_[id] = *std::move(executable);
  return report;
}

absl::StatusOr<std::shared_ptr<const Executable>> WorkerHost::Lower(PartitionId id,
                                                                    const Graph& graph,
                                                                    const Partition& partition) {
  if (account_) {
    SENNIT_RETURN_IF_ERROR(
        account_->Open(id, EstimateMemory(graph, NominalCost(graph), partition.nodes)));
  }
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<const Executable> executable,
                          Executable::Create(ExtractPartition(graph, partition), backend_,
                                             partition.execution, partition.limits));
  // Any other failure may be one of the nominal shapes alone, and is left to the first request.
  absl::Status warm = executable->WarmUp(NominalInfos(graph, partition.inputs));
  if (on_device_ && (IsDeviceFault(warm) || absl::IsResourceExhausted(warm))) return warm;
  if (account_) {
    SENNIT_RETURN_IF_ERROR(account_->Settle(id, executable->memory_use().packed_weight_bytes));
  }
  return executable;
}

void WorkerHost::PrepareForBatches(PartitionId id, const PreparedModel& model,
                                   const Partition& partition) {
  // More rows than this fill a GPU, and seldom choose other kernels.
  constexpr int64_t kMostPreparedRows = 32;
  // Other kernels may pack the weights again, which a budget has no room for until it is needed.
  if (!on_device_ || account_) return;
  const std::shared_ptr<const Executable> executable = Find(id);
  const absl::StatusOr<Graph> graph = model.Import();
  for (int64_t rows = 2; graph.ok() && rows <= kMostPreparedRows; ++rows) {
    if (!executable->WarmUp(NominalInfos(*graph, partition.inputs, rows)).ok()) return;
  }
}

void WorkerHost::Unload(PartitionId id) {
  // Held here so that it is freed outside the lock, which a batch may be waiting for.
  std::shared_ptr<const Executable> executable = Find(id);
  {
    const std::lock_guard lock(mutex_);
    partitions_.erase(id);
  }
  executable.reset();
  // An arena that the others need is kept, or their next batch would wait to fault it in again.
  // The margin is for the threads' scratch.
  if (backend_->pooled_bytes() > 2 * LargestArenaBytes()) backend_->TrimPools();
  TrimHeap();
  if (account_) account_->Close(id);
}

size_t WorkerHost::LargestArenaBytes() {
  const std::lock_guard lock(mutex_);
  size_t largest = 0;
  for (const auto& [id, executable] : partitions_) {
    largest = std::max(largest, executable->memory_use().arena_bytes);
  }
  return largest;
}

absl::StatusOr<RunOutput> WorkerHost::Run(const RunOrder& order, RunOptions options) {
  const std::shared_ptr<const Executable> executable = Find(order.partition);
  if (!executable) return absl::InternalError("the worker was sent a partition that it lacks");
  const auto start = std::chrono::steady_clock::now();
  std::optional<ThreadPool::Grant> grant;
  if (!on_device_) {
    grant.emplace(pool_, order.threads);
    options.pool = &pool_;
  }
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                          account_ ? RunWithinLimit(*executable, order, std::move(options))
                                   : executable->Run(order.inputs, options));
  return RunOutput{.outputs = std::move(outputs),
                   .compute = std::chrono::steady_clock::now() - start,
                   .pooled_bytes = backend_->pooled_bytes()};
}

absl::StatusOr<std::vector<Tensor>> WorkerHost::RunWithinLimit(const Executable& executable,
                                                               const RunOrder& order,
                                                               RunOptions options) {
  const std::unique_lock batch = account_->BeginBatch();
  size_t input_bytes = 0;
  for (const Tensor& input : order.inputs) input_bytes += input.bytes().size();
  SENNIT_RETURN_IF_ERROR(account_->Admit(0, input_bytes));
  options.admit = [&](size_t arena_bytes, size_t output_bytes) {
    return account_->Admit(arena_bytes, input_bytes + output_bytes);
  };
  // Shared memory stays mapped between batches, and would stay resident too.
  std::vector<Tensor> touched = order.inputs;
  if (options.allocate_output) {
    options.allocate_output = [&touched, allocate = options.allocate_output](DataType type,
                                                                             const Shape& shape) {
      absl::StatusOr<Tensor> output = allocate(type, shape);
      if (output.ok()) touched.push_back(*output);
      return output;
    };
  }
  absl::StatusOr<std::vector<Tensor>> outputs = executable.Run(order.inputs, options);
  for (const Tensor& tensor : touched) {
    if (tensor.buffer()) tensor.buffer()->ReleasePages(tensor.bytes());
  }
  account_->Repack(order.partition, executable.memory_use().packed_weight_bytes);
  return outputs;
}

std::shared_ptr<const Executable> WorkerHost::Find(PartitionId id) {
  const std::lock_guard lock(mutex_);
  const auto found = partitions_.find(id);
  return found == partitions_.end() ? nullptr : found->second;
}

}  // namespace sennit
