// What a worker does, whichever transport it is behind.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "scheduler/transport/transport.h"
#include "scheduler/worker/entry_points.h"
#include "scheduler/worker/memory_account.h"

namespace sennit {

// One backend, one thread pool, and the partitions of any number of models. Batches run one at a
// time, except on a device; the other calls may overlap them. Those named as in `Transport` mean
// the same.
class WorkerHost {
 public:
  static absl::StatusOr<std::unique_ptr<WorkerHost>> Create(const WorkerSetup& setup,
                                                            const BackendFactory& make_backend);

  std::string backend_name() const { return std::string(backend_->name()); }

  absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) const;
  absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                  const Partition& partition);
  // On a device, builds the programs that small batches of a loaded partition need, so that no
  // request waits for the compiler because of how it was merged. Best effort.
  void PrepareForBatches(PartitionId id, const PreparedModel& model, const Partition& partition);
  void Unload(PartitionId id);

  // Sets `options.pool` and `options.admit` itself.
  absl::StatusOr<RunOutput> Run(const RunOrder& order, RunOptions options);

 private:
  WorkerHost(std::shared_ptr<Backend> backend, const WorkerSetup& setup);

  absl::StatusOr<std::shared_ptr<const Executable>> Lower(PartitionId id, const Graph& graph,
                                                          const Partition& partition);
  absl::StatusOr<std::vector<Tensor>> RunWithinLimit(const Executable& executable,
                                                     const RunOrder& order, RunOptions options);
  std::shared_ptr<const Executable> Find(PartitionId id);
  size_t LargestArenaBytes();

  const std::shared_ptr<Backend> backend_;
  const bool on_device_;
  ThreadPool pool_;
  // Only under a memory limit.
  std::optional<MemoryAccount> account_;
  std::mutex mutex_;
  std::map<PartitionId, std::shared_ptr<const Executable>> partitions_;
};

}  // namespace sennit
