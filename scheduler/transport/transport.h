// The link between a scheduler and one worker.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "scheduler/partition/partition.h"
#include "scheduler/prepare/prepared_model.h"

namespace sennit {

// Unique among all the models that a scheduler ever loads.
using PartitionId = uint64_t;
using BatchId = uint64_t;

// One batch crosses to the device while the other computes.
inline constexpr int kDeviceBatchesInFlight = 2;

// An OpenCL device, as its worker is to use it.
struct DeviceSetup {
  // As `sennit devices` lists them.
  int number = 0;
  std::string name;
  // What models may take of it.
  size_t memory_bytes = 0;
  // See `BackendOptions`.
  std::filesystem::path program_dir;
  std::filesystem::path tuning_dir;
};

// Whether an error from a device's worker is the fault of the device or its driver, and not of the
// request. After DATA_LOSS the device is of no more use to that process.
inline bool IsDeviceFault(const absl::Status& error) {
  return absl::IsInternal(error) || absl::IsDataLoss(error);
}

struct WorkerSetup {
  std::string backend;
  // The largest grant that a batch may carry.
  int threads = 1;
  // See `SchedulerOptions::worker_memory`.
  size_t memory_bytes = 0;
  // Only for the backend "opencl".
  std::optional<DeviceSetup> device;
};

struct WorkerIdentity {
  int pid = 0;
  // Never "auto".
  std::string backend;
  // Only from a remote worker, which has its own setup and grants its own cores.
  int threads = 0;
  size_t memory_bytes = 0;
  size_t device_bytes = 0;
  // The same at each of a remote worker's addresses, and for no other worker. 0 if not known.
  uint64_t instance = 0;
};

struct WorkerLoss {
  absl::Status cause;
  // The worker crashed, hung or was killed for memory, so what it was doing may be to blame.
  bool faulted = false;
  // It left in good order, so nothing counts against any request. From its notice on, `Run` fails
  // with UNAVAILABLE. A batch that crossed the notice is lost with it; all others were answered.
  bool drained = false;
};

struct LoadReport {
  // At the nominal input shape.
  size_t arena_bytes = 0;
};

struct RunOrder {
  BatchId batch = 0;
  PartitionId partition = 0;
  int threads = 1;
  // In the order of `Partition::inputs`. None is borrowed.
  std::vector<Tensor> inputs;
};

struct RunOutput {
  // In the order of `Partition::outputs`.
  std::vector<Tensor> outputs;
  std::chrono::nanoseconds compute{};
  // See `WorkerInfo`.
  size_t pooled_bytes = 0;
};

// One life of one worker: a restart makes a new transport. `Start` comes first. After it `Serve`,
// the control calls and `Run` may overlap, but control calls come one at a time.
class Transport {
 public:
  using AnswerSink = absl::FunctionRef<void(BatchId batch, absl::StatusOr<RunOutput> answer)>;

  virtual ~Transport() = default;

  virtual absl::StatusOr<WorkerIdentity> Start(const WorkerSetup& setup,
                                               const std::stop_token& stop) = 0;

  // Passes answers to `sink`, on the calling thread, until the worker is lost or `stop` ends it.
  // When it returns the worker touches no tensor any more, and no control call stays blocked on it.
  virtual WorkerLoss Serve(AnswerSink sink, const std::stop_token& stop) = 0;

  // Control calls block, and stall no batch. UNAVAILABLE means that the worker is lost.
  // For each node, why the worker cannot run it; empty if it can.
  virtual absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) = 0;
  virtual absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                          const Partition& partition) = 0;
  // Does nothing if the worker lacks the partition.
  virtual absl::Status Unload(PartitionId id) = 0;

  // Does not wait for the worker. Unless it fails, `Serve` passes on an answer or returns.
  virtual absl::Status Run(RunOrder order) = 0;
};

}  // namespace sennit
