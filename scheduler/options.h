// The settings of a scheduler and of the models it loads.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/core/execution_options.h"
#include "graph/core/graph.h"
#include "graph/core/model_limits.h"
#include "scheduler/queue_options.h"
#include "scheduler/transport/tls.h"

namespace sennit {

class Observer;
class Transport;

inline constexpr std::chrono::seconds kDefaultMaxRunTime{300};

// How to start a child process. All else that it needs arrives over an inherited socket.
struct Command {
  // The whole of `argv`, as `ps` shows it.
  std::vector<std::string> arguments;
  // The running program by default, even if its file has since been replaced.
  std::filesystem::path program = "/proc/self/exe";
};

struct PrepareOptions {
  // Must end up in `PrepareMain`.
  Command command = {{"sennit", "prepare"}};
  // Empty: $XDG_CACHE_HOME/sennit, else ~/.cache/sennit, else a private temporary folder.
  std::filesystem::path cache_dir;
  // The least recently used entries go once the cache is larger.
  size_t cache_bytes = size_t{8} << 30;
  // What a child may allocate, on top of four times the size of its model's files.
  size_t memory_bytes = size_t{2} << 30;
  std::chrono::milliseconds time_limit = std::chrono::minutes(10);
};

// Workers that were started elsewhere. Each has its own backend, cores and memory budget.
struct RemoteOptions {
  // "HOST:PORT" or "[IPV6]:PORT". Every address that a host has is one worker.
  std::vector<std::string> names;
  TlsFiles tls;
  std::chrono::milliseconds lookup_interval = std::chrono::seconds(2);
  // How long requests and loads wait while no worker can take their model.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
  // A host's IP addresses. By default the system's resolver. A call may outlast the scheduler.
  std::function<absl::StatusOr<std::vector<std::string>>(const std::string& host)> resolve;
};

// Each OpenCL device gets a local worker, after those that `SchedulerOptions::workers` counts.
struct DeviceOptions {
  // As `sennit devices` lists them. Empty: see `ChooseDevices`.
  std::vector<int> numbers;
  // Where `sennit tune` put its results. Empty: its default.
  std::filesystem::path tuning_dir;
};

struct SchedulerOptions {
  // Local ones on the CPU. 0: none if there are remote ones, else one for each core, at most 4.
  int workers = 0;
  // The cores that all local workers use together. 0: as many as affinity and the cgroup quota
  // allow.
  int threads = 0;
  // What each local worker may take for weights, arenas and tensors. 0: no limit.
  size_t worker_memory = 0;
  // Worker i gets backend i modulo their number, with "cpu" for "auto" and "opencl". The first
  // also chooses the devices.
  std::vector<std::string> backends = {"auto"};
  DeviceOptions devices;
  // Must end up in `LocalWorkerMain`.
  Command worker_command = {{"sennit", "worker"}};
  // A worker process that misses ten beats in a row is frozen, and is replaced.
  std::chrono::milliseconds heartbeat_interval{500};
  // A worker process that spends longer on one batch is taken to hang, and is replaced.
  std::chrono::milliseconds max_run_time = kDefaultMaxRunTime;
  // Makes the link to each worker. By default that is a process started with `worker_command`.
  std::function<std::unique_ptr<Transport>()> make_transport;
  RemoteOptions remote;
  PrepareOptions prepare;
  // Unanswered requests for one model, past which `Infer` refuses at once.
  size_t max_pending_requests = 1024;
  // The same for the bytes of their inputs. A lone request may be larger.
  size_t max_pending_bytes = size_t{1} << 30;
  // May be null. Must outlive the scheduler.
  Observer* observer = nullptr;
};

struct ModelOptions {
  // For messages.
  std::string name;
  // At most this many stages of about equal cost. 0: cut only where backends make it necessary.
  int partitions = 0;
  // The most rows in one run, if the model batches. 0: a number to suit the cost of a row.
  int64_t max_batch_size = 0;
  QueueOptions queue;
  std::vector<std::string> disabled_passes;
  ExecutionOptions execution;
  ModelLimits limits;
  // `kCpu` uses no device. `kOpenCl` fails without one. `kAny` prefers a device, and moves to the
  // CPU if that fails.
  Target backend = Target::kAny;
  // The numbers of the local devices that it may use. Empty: any device, remote ones too.
  std::vector<int> devices;
};

}  // namespace sennit
