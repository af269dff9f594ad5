#include "server/metrics/statistics.h"

#include <utility>

namespace sennit::server {
namespace {

void AddCompute(const RequestTimes& times, std::chrono::nanoseconds compute,
                Statistics::ComputeTallies& tallies) {
  tallies.input.Add(times.input);
  tallies.infer.Add(compute);
  tallies.output.Add(times.output);
}

}  // namespace

void Statistics::RecordLoad(std::chrono::nanoseconds time) {
  const std::lock_guard lock(mutex_);
  totals_.load_time = time;
}

void Statistics::RecordSuccess(int64_t rows, const InferResult& result, const RequestTimes& times) {
  const std::lock_guard lock(mutex_);
  totals_.last_request = std::chrono::system_clock::now();
  totals_.success.Add(times.total);
  totals_.latencies.Add(Seconds(times.total));
  totals_.queue.Add(result.timings.queue);
  totals_.waits.Add(Seconds(result.timings.queue));
  if (result.cache) {
    (result.cache->hit ? totals_.cache_hit : totals_.cache_miss).Add(result.cache->time);
    if (result.cache->hit) return;
  }
  totals_.rows += rows;
  totals_.runs += result.runs.size();
  AddCompute(times, result.timings.compute, totals_.compute);
  RequestTimes uncounted = times;
  for (const InferResult::Run& run : result.runs) {
    const int64_t size = run.rows > 0 ? run.rows : rows;
    totals_.batch_sizes.Add(static_cast<double>(size));
    if (totals_.batches.size() < kMaxBatchSizes || totals_.batches.contains(size)) {
      AddCompute(std::exchange(uncounted, {}), run.compute, totals_.batches[size]);
    }
  }
}

void Statistics::RecordFailure(absl::StatusCode code, std::chrono::nanoseconds time) {
  const std::lock_guard lock(mutex_);
  totals_.last_request = std::chrono::system_clock::now();
  totals_.failure.Add(time);
  ++totals_.failures.at(static_cast<size_t>(ReasonFor(code)));
}

Statistics::Totals Statistics::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

}  // namespace sennit::server
