// Runs models on a set of workers. This is all that a front end needs of the folder.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/core/signature.h"
#include "scheduler/observer.h"
#include "scheduler/options.h"

namespace sennit {

struct InferRequest {
  // In the signature's order; see `Signature::OrderInputs`. Any memory will do, but tensors from
  // `Scheduler::AllocateTensor` reach a local worker with no copy. Borrowed ones must stay valid
  // until the callback.
  std::vector<Tensor> inputs;
  // Among one model's requests, 1 goes first, then 2, and so on. 0 goes last.
  uint64_t priority = 0;
  // If positive: fail with UNAVAILABLE rather than wait longer for a first worker.
  std::chrono::microseconds queue_timeout{};
  // Asking it to stop fails the request with CANCELLED, and drops its work that has not started.
  std::stop_token cancel;
  // When the caller will cancel it. Under overload it gives way if it cannot be answered by then.
  std::optional<std::chrono::steady_clock::time_point> needed_by;
  // For warming up, one request at a time: each partition runs on this one of its workers, counted
  // round from 0. The request neither waits for company nor times out.
  std::optional<size_t> replica;
  // It carries on a request that was accepted earlier, so it is let in during a shutdown's grace.
  bool follow_up = false;
};

// Sums over the partitions that a request went through.
struct InferTimings {
  // Waiting for a worker and cores.
  std::chrono::nanoseconds queue{};
  // Inside the workers' executors.
  std::chrono::nanoseconds compute{};
  // From `Infer` to the callback.
  std::chrono::nanoseconds total{};
};

struct InferResult {
  struct Run {
    // Of all the requests that shared it. 0 if this one could not share, and so ran whole.
    int64_t rows = 0;
    std::chrono::nanoseconds compute{};
  };
  struct CacheUse {
    bool hit = false;
    // Looking it up, and on a miss storing it.
    std::chrono::nanoseconds time{};
  };

  // In the signature's order. They may lie in shared memory, which is reused once they are gone.
  std::vector<Tensor> outputs;
  InferTimings timings;
  // The runs of the model that it took. A run that requests share counts for the first of them.
  std::vector<Run> runs;
  // Only from a model that has a response cache in front of it.
  std::optional<CacheUse> cache;
};

// Called exactly once, with no lock held: inside `Infer` for a refusal, else on a thread of the
// scheduler's or on the one that cancels. It may call `Infer` and drop models, but must not block,
// load a model or shut down.
using InferCallback = std::function<void(absl::StatusOr<InferResult> result)>;

struct PartitionInfo {
  struct HostReason {
    std::string reason;
    std::vector<std::string> nodes;
  };

  std::string backend;
  std::vector<int> workers;
  std::vector<std::string> nodes;
  // At the nominal input shape.
  double flops = 0;
  size_t weight_bytes = 0;
  size_t arena_bytes = 0;
  // What it is expected to take of each of its workers' memory.
  size_t memory_bytes = 0;
  // What it reads of earlier partitions' results.
  size_t received_bytes = 0;
  // Why it is not part of the partition before it. Empty for the first.
  std::string cut_reason;
  // Why its nodes are not on a device. Empty if the model had none to go to.
  std::vector<HostReason> host_reasons;
};

// A loaded model. Requests hold it too, so it leaves the workers when the last handle is gone and
// the last request is answered. Its files may be deleted as soon as it has loaded. Thread-safe.
class Model {
 public:
  virtual ~Model() = default;

  virtual const Signature& signature() const = 0;
  // In an order in which they can run. They change as workers come and go.
  virtual std::vector<PartitionInfo> partitions() const = 0;
  // Why requests never share a run. Empty if they can.
  virtual const std::string& batching_obstacle() const = 0;
  // Every partition is on a ready worker. If not, requests wait for one, for a limited time.
  virtual bool ready() const = 0;
  // Why it is not ready, in words. Empty if it is.
  virtual std::string trouble() const = 0;
  // Accepted and not yet answered.
  virtual size_t pending_requests() const = 0;

  // Never waits for a worker. Refuses inputs that do not fit the signature (INVALID_ARGUMENT), a
  // full queue (RESOURCE_EXHAUSTED, or UNAVAILABLE by a `QueuePolicy`), and everything after
  // shutdown (UNAVAILABLE).
  virtual void Infer(InferRequest request, InferCallback done) = 0;
  // `Infer`, waiting for the answer.
  absl::StatusOr<InferResult> InferAndWait(InferRequest request);
};

// The front end's shared memory, which carries tensors to and from local workers.
struct SharedMemoryUse {
  size_t busy_bytes = 0;
  // Kept for later requests.
  size_t idle_bytes = 0;
};

// Thread-safe. Models and tensors may outlive it.
class Scheduler {
 public:
  // Returns once every local worker is ready, or with the reason why one could not start.
  static absl::StatusOr<std::unique_ptr<Scheduler>> Start(SchedulerOptions options);
  // Shuts down with no grace.
  ~Scheduler();

  // Prepares, partitions and places an ONNX file, and returns when it can serve. Other models keep
  // serving, and loads may overlap.
  absl::StatusOr<std::shared_ptr<Model>> Load(const std::filesystem::path& file,
                                              const ModelOptions& options = {});

  // Uninitialised, in memory that local workers can read. Not for `kBytes`.
  absl::StatusOr<Tensor> AllocateTensor(DataType type, Shape shape);

  std::vector<WorkerInfo> workers() const;
  SharedMemoryUse shared_memory() const;
  // The cores that are handed out to local batches.
  int threads() const;
  // A worker is ready, so is a model if any is loaded, and shutdown has not begun.
  bool ready() const;

  // Refuses new requests and loads, gives accepted requests `grace` to finish, fails the rest with
  // UNAVAILABLE and ends the workers. No callback runs after it returns.
  void Shutdown(std::chrono::milliseconds grace);

 private:
  struct Parts;

  explicit Scheduler(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace sennit
