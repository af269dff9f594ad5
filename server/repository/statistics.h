// What has been asked of one version of a model.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "absl/status/status.h"

namespace sennit::server {

// Where a successful request spent its time.
struct RequestTimes {
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds queue{};
  // Checking inputs and copying them to shared memory.
  std::chrono::nanoseconds input{};
  std::chrono::nanoseconds compute{};
  // Selecting and classifying outputs.
  std::chrono::nanoseconds output{};
};

// The upper bounds of the latency histogram's buckets.
inline constexpr std::array kLatencyBoundSeconds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                    0.01,   0.025,   0.05,   0.1,   0.25,   0.5,
                                                    1.0,    2.5,     5.0,    10.0};

// Thread-safe. The statistics call and the metrics both read it.
class Statistics {
 public:
  struct Totals {
    uint64_t failures() const {
      return rejections + cancellations + backend_failures + other_failures;
    }

    uint64_t successes = 0;
    uint64_t rows = 0;
    // Of the whole model. Requests may share one, and a large request takes several.
    uint64_t runs = 0;
    RequestTimes times;
    // Successes by latency bucket; the last is for all that were slower.
    std::array<uint64_t, kLatencyBoundSeconds.size() + 1> latencies{};
    // For want of room or time, or during shutdown.
    uint64_t rejections = 0;
    uint64_t cancellations = 0;
    uint64_t backend_failures = 0;
    // The request was wrong.
    uint64_t other_failures = 0;
    std::chrono::nanoseconds failure_time{};
    std::chrono::system_clock::time_point last_request;
  };

  void RecordRuns(int runs);
  void RecordSuccess(int64_t rows, const RequestTimes& times);
  void RecordFailure(absl::StatusCode code, std::chrono::nanoseconds time);

  Totals totals() const;

 private:
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace sennit::server
