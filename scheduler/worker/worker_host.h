// What a worker does, whichever transport it is behind.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "scheduler/transport/transport.h"
#include "scheduler/worker/entry_points.h"

namespace sennit {

// One backend, one thread pool, and the partitions of any number of models. Batches run one at a
// time; the other calls may overlap them. Those named as in `Transport` mean the same.
class WorkerHost {
 public:
  static absl::StatusOr<std::unique_ptr<WorkerHost>> Create(const WorkerSetup& setup,
                                                            const BackendFactory& make_backend);

  std::string backend_name() const { return std::string(backend_->name()); }

  absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) const;
  absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                  const Partition& partition);
  void Unload(PartitionId id);

  // Sets `options.pool` itself.
  absl::StatusOr<RunOutput> Run(const RunOrder& order, RunOptions options);

 private:
  WorkerHost(std::shared_ptr<Backend> backend, int threads)
      : backend_(std::move(backend)), pool_(threads) {}

  std::shared_ptr<const Executable> Find(PartitionId id);

  const std::shared_ptr<Backend> backend_;
  ThreadPool pool_;
  std::mutex mutex_;
  std::map<PartitionId, std::shared_ptr<const Executable>> partitions_;
};

}  // namespace sennit
