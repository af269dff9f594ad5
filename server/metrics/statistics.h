// What has been asked of one version of a model.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

#include "absl/status/status.h"
#include "scheduler/scheduler.h"
#include "server/metrics/failure_reason.h"
#include "server/metrics/histogram.h"

namespace sennit::server {

// What a successful request took outside the scheduler's own account.
struct RequestTimes {
  // From its arrival to its reply.
  std::chrono::nanoseconds total{};
  // Checking inputs and copying them to shared memory.
  std::chrono::nanoseconds input{};
  // Selecting and classifying outputs.
  std::chrono::nanoseconds output{};
};

// Thread-safe. The statistics call and the metrics both read it.
class Statistics {
 public:
  // Callers choose batch sizes, so only this many are told apart.
  static constexpr size_t kMaxBatchSizes = 1024;

  struct Tally {
    void Add(std::chrono::nanoseconds more) {
      ++count;
      time += more;
    }

    uint64_t count = 0;
    std::chrono::nanoseconds time{};
  };

  struct ComputeTallies {
    Tally input;
    Tally infer;
    Tally output;
  };

  struct Totals {
    Tally success;
    Tally failure;
    Tally queue;
    Tally cache_hit;
    Tally cache_miss;
    // These four leave out what the cache answered.
    uint64_t rows = 0;
    uint64_t runs = 0;
    ComputeTallies compute;
    // Runs by their rows. Input and output times are those of a run's first request.
    std::map<int64_t, ComputeTallies> batches;
    // Indexed by `FailureReason`.
    std::array<uint64_t, 4> failures{};
    SecondsHistogram latencies;
    SecondsHistogram waits;
    RowsHistogram batch_sizes;
    std::chrono::system_clock::time_point last_request;
    std::chrono::nanoseconds load_time{};
  };

  void RecordLoad(std::chrono::nanoseconds time);
  void RecordSuccess(int64_t rows, const InferResult& result, const RequestTimes& times);
  void RecordFailure(absl::StatusCode code, std::chrono::nanoseconds time);

  Totals totals() const;

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace sennit::server
