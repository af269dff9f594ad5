#include "scheduler/worker/memory_account.h"

#include <algorithm>

#include "graph/core/status.h"

namespace sennit {

absl::Status MemoryAccount::Open(PartitionId id, const MemoryNeed& need) {
  const std::scoped_lock lock(batch_mutex_, mutex_);
  backend_.TrimPools();
  partitions_[id] = need;
  return CheckWeights();
}

absl::Status MemoryAccount::Settle(PartitionId id, size_t packed_bytes) {
  Repack(id, packed_bytes);
  const std::lock_guard lock(mutex_);
  partitions_[id].working_bytes = 0;
  load_ended_.notify_all();
  return CheckWeights();
}

void MemoryAccount::Repack(PartitionId id, size_t packed_bytes) {
  const std::lock_guard lock(mutex_);
  if (const auto found = partitions_.find(id); found != partitions_.end()) {
    found->second.packed_bytes = std::max(found->second.packed_bytes, packed_bytes);
  }
}

void MemoryAccount::Close(PartitionId id) {
  const std::lock_guard lock(mutex_);
  partitions_.erase(id);
  load_ended_.notify_all();
}

absl::Status MemoryAccount::Admit(size_t arena_bytes, size_t tensor_bytes) {
  std::unique_lock lock(mutex_);
  size_t free = 0;
  load_ended_.wait(lock, [&] {
    const MemoryNeed held = Held();
    free = limit_ - std::min(limit_, held.total());
    return held.working_bytes == 0 || arena_bytes + tensor_bytes <= free;
  });
  if (arena_bytes + tensor_bytes > free) {
    return Error(absl::StatusCode::kResourceExhausted,
                 "the request needs %s of a worker's memory, %s more than weights leave of its %s",
                 FormatBytes(arena_bytes + tensor_bytes),
                 FormatBytes(arena_bytes + tensor_bytes - free), FormatBytes(limit_));
  }
  if (backend_.pooled_bytes() + tensor_bytes > free) backend_.TrimPools();
  return absl::OkStatus();
}

MemoryNeed MemoryAccount::Held() const {
  MemoryNeed held;
  for (const auto& [id, need] : partitions_) held = held + need;
  return held;
}

absl::Status MemoryAccount::CheckWeights() const {
  if (Held().total() <= limit_) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted,
               "a worker's models would take %s, and its memory is limited to %s",
               FormatBytes(Held().total()), FormatBytes(limit_));
}

}  // namespace sennit
