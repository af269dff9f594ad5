// A worker for front ends elsewhere. The listener computes nothing: it supervises an ordinary
// worker process, so that it outlives a crash and can tell the front ends who is to blame.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "scheduler/options.h"
#include "scheduler/transport/tls.h"

namespace sennit {

struct ListenerOptions {
  // HOST:PORT. Port 0 picks a free one.
  std::string address;
  // All three files, or none.
  TlsFiles tls;
  // Allows plaintext beyond loopback.
  bool insecure = false;
  std::string backend = "auto";
  // The worker takes the first device that these and `backend` choose, if there is any.
  DeviceOptions devices;
  // 0: as many as affinity and the cgroup quota allow.
  int threads = 0;
  // For the models of all front ends together. 0: no limit.
  size_t memory_bytes = 0;
  // As in `SchedulerOptions`.
  std::chrono::milliseconds max_run_time = kDefaultMaxRunTime;
  // As in `PrepareOptions`.
  std::filesystem::path cache_dir;
  size_t cache_bytes = size_t{8} << 30;
  // Must end up in `LocalWorkerMain`.
  Command worker_command = {{"sennit", "worker"}};
  // Told of front ends that come and go, and of crashes, on any thread.
  std::function<void(std::string_view)> log = [](std::string_view /*line*/) {};
};

class Listener {
 public:
  // Returns once the worker process is ready.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(ListenerOptions options);
  // Drains: waits until every accepted batch is answered and every front end has hung up.
  virtual ~Listener() = default;

  // With the port that was picked.
  virtual std::string address() const = 0;
};

}  // namespace sennit
