#include "scheduler/worker/worker_host.h"

#include <malloc.h>

namespace sennit {

absl::StatusOr<std::unique_ptr<WorkerHost>> WorkerHost::Create(const WorkerSetup& setup,
                                                               const BackendFactory& make_backend) {
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Backend> backend, make_backend(setup.backend));
  return std::unique_ptr<WorkerHost>(new WorkerHost(std::move(backend), setup.threads));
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
  SENNIT_ASSIGN_OR_RETURN(
      std::shared_ptr<const Executable> executable,
      Executable::Create(ExtractPartition(graph, partition), backend_, partition.execution));
  executable->WarmUp();
  const LoadReport report{.arena_bytes = executable->memory_use().arena_bytes};
  const std::lock_guard lock(mutex_);
  partitions_[id] = std::move(executable);
  return report;
}

void WorkerHost::Unload(PartitionId id) {
  // Held here so that it is freed outside the lock, which a batch may be waiting for.
  std::shared_ptr<const Executable> executable = Find(id);
  {
    const std::lock_guard lock(mutex_);
    partitions_.erase(id);
  }
  executable.reset();
  backend_->arenas().Trim();
  malloc_trim(0);
}

absl::StatusOr<RunOutput> WorkerHost::Run(const RunOrder& order, RunOptions options) {
  const std::shared_ptr<const Executable> executable = Find(order.partition);
  if (!executable) return absl::InternalError("the worker was sent a partition that it lacks");
  const auto start = std::chrono::steady_clock::now();
  const ThreadPool::Grant grant(pool_, order.threads);
  options.pool = &pool_;
  SENNIT_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, executable->Run(order.inputs, options));
  return RunOutput{.outputs = std::move(outputs),
                   .compute = std::chrono::steady_clock::now() - start};
}

std::shared_ptr<const Executable> WorkerHost::Find(PartitionId id) {
  const std::lock_guard lock(mutex_);
  const auto found = partitions_.find(id);
  return found == partitions_.end() ? nullptr : found->second;
}

}  // namespace sennit
