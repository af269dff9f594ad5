// Keeps one worker within its memory limit.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "compute/backend.h"
#include "scheduler/partition/memory.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// Refusals are RESOURCE_EXHAUSTED, and give both numbers. Thread-safe.
class MemoryAccount {
 public:
  MemoryAccount(size_t limit, Backend& backend) : limit_(limit), backend_(backend) {}

  // Keeps loads from starting while it is held.
  std::unique_lock<std::mutex> BeginBatch() { return std::unique_lock(batch_mutex_); }

  // Before a partition is loaded. Waits for the running batch, whose arena it then frees.
  absl::Status Open(PartitionId id, const MemoryNeed& need);
  // Once it is loaded. What it has packed can only raise the estimate.
  absl::Status Settle(PartitionId id, size_t packed_bytes);
  // After a batch, whose shape may have had more weights packed.
  void Repack(PartitionId id, size_t packed_bytes);
  void Close(PartitionId id);

  // Whether a batch may have this much. Waits for a load, and frees idle arenas, if they are in its
  // way.
  absl::Status Admit(size_t arena_bytes, size_t tensor_bytes);

 private:
  // Its working bytes are those of a load in progress.
  MemoryNeed Held() const;
  absl::Status CheckWeights() const;

  const size_t limit_;
  Backend& backend_;
  // Taken before `mutex_`.
  std::mutex batch_mutex_;
  std::mutex mutex_;
  std::condition_variable load_ended_;
  std::map<PartitionId, MemoryNeed> partitions_;
};

}  // namespace sennit
