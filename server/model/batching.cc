#include "server/model/batching.h"

#include <algorithm>

#include "graph/core/status.h"

namespace sennit::server {
namespace {

std::chrono::microseconds Microseconds(uint64_t count) {
  return std::chrono::microseconds(
      std::min<uint64_t>(count, std::chrono::microseconds::max().count()));
}

QueuePolicy PolicyFrom(const inference::ModelQueuePolicy& policy) {
  return {.max_size = policy.max_queue_size(),
          .timeout = Microseconds(policy.default_timeout_microseconds()),
          .keep_late = policy.timeout_action() == inference::ModelQueuePolicy::DELAY};
}

absl::Status AddPriorities(const inference::ModelDynamicBatching& batching, QueueOptions& queue) {
  const uint64_t levels = batching.priority_levels();
  queue.default_policy = PolicyFrom(batching.default_queue_policy());
  if (levels == 0) return absl::OkStatus();
  queue.priority_levels = levels;
  queue.default_priority = batching.default_priority_level();
  if (queue.default_priority == 0 || queue.default_priority > levels) {
    return Invalid("default_priority_level is %d; write one from 1 to priority_levels, which is %d",
                   queue.default_priority, levels);
  }
  for (const auto& [level, policy] : batching.priority_queue_policy()) {
    if (level == 0 || level > levels) {
      return Invalid("priority_queue_policy has the key %d; the levels are 1 to %d", level, levels);
    }
    queue.policies[level] = PolicyFrom(policy);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ApplyBatching(const inference::ModelConfig& config, ModelOptions& options) {
  const int most_rows = config.max_batch_size();
  if (most_rows > 0) options.max_batch_size = most_rows;
  if (!config.has_dynamic_batching()) return absl::OkStatus();

  const inference::ModelDynamicBatching& batching = config.dynamic_batching();
  QueueOptions& queue = options.queue;
  SENNIT_RETURN_IF_ERROR(WithContext(AddPriorities(batching, queue), "dynamic_batching"));
  // Triton forms no batches for such a config, so there is no reason to wait for one.
  if (most_rows == 0 && !config.input().empty()) return absl::OkStatus();
  queue.promises_independent_rows = most_rows > 0;
  queue.max_delay = Microseconds(batching.max_queue_delay_microseconds());
  for (const int rows : batching.preferred_batch_size()) {
    if (rows <= 0 || (most_rows > 0 && rows > most_rows)) {
      return Invalid(
          "dynamic_batching: preferred_batch_size has %d; write sizes from 1 to max_batch_size, "
          "which is %d",
          rows, most_rows);
    }
    queue.preferred_rows.insert(rows);
  }
  return absl::OkStatus();
}

}  // namespace sennit::server
