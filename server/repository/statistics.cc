#include "server/repository/statistics.h"

#include <algorithm>

namespace sennit::server {

void Statistics::RecordRuns(int runs) {
  const std::lock_guard lock(mutex_);
  totals_.runs += runs;
}

void Statistics::RecordSuccess(int64_t rows, const RequestTimes& times) {
  const double seconds = std::chrono::duration<double>(times.total).count();
  const auto* const bucket =
      std::lower_bound(kLatencyBoundSeconds.begin(), kLatencyBoundSeconds.end(), seconds);

  const std::lock_guard lock(mutex_);
  ++totals_.successes;
  totals_.rows += rows;
  totals_.times.total += times.total;
  totals_.times.queue += times.queue;
  totals_.times.input += times.input;
  totals_.times.compute += times.compute;
  totals_.times.output += times.output;
  ++totals_.latencies[bucket - kLatencyBoundSeconds.begin()];
  totals_.last_request = std::chrono::system_clock::now();
}

void Statistics::RecordFailure(absl::StatusCode code, std::chrono::nanoseconds time) {
  const std::lock_guard lock(mutex_);
  if (code == absl::StatusCode::kResourceExhausted || code == absl::StatusCode::kUnavailable) {
    ++totals_.rejections;
  } else if (code == absl::StatusCode::kCancelled) {
    ++totals_.cancellations;
  } else if (code == absl::StatusCode::kInvalidArgument) {
    ++totals_.other_failures;
  } else {
    ++totals_.backend_failures;
  }
  totals_.failure_time += time;
  totals_.last_request = std::chrono::system_clock::now();
}

Statistics::Totals Statistics::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace sennit::server
