// A worker inside the scheduler's process: the thread that serves it runs its batches.
#include <unistd.h>

#include <condition_variable>
#include <deque>

#include "compute/memory/pool_manager.h"
#include "scheduler/worker/entry_points.h"
#include "scheduler/worker/worker_host.h"

namespace sennit {
namespace {

// Goes back to its pool when the last tensor in it does, which may be after the worker has gone.
class LentBuffer final : public Buffer {
 public:
  LentBuffer(std::shared_ptr<PoolManager> pool, PoolManager::Lease lease, size_t size)
      : Buffer({lease.data(), size}), pool_(std::move(pool)), lease_(std::move(lease)) {}

 private:
  std::shared_ptr<PoolManager> pool_;
  PoolManager::Lease lease_;
};

// Large outputs are recycled, as a local worker's are: fresh pages cost more than filling them.
absl::StatusOr<Tensor> AllocateRecycled(const std::shared_ptr<PoolManager>& pool, DataType type,
                                        const Shape& shape) {
  constexpr size_t kLeastBytes = size_t{1} << 20;
  SENNIT_RETURN_IF_ERROR(CheckShape(shape));
  const size_t size = ElementCount(shape) * ElementSize(type);
  if (size < kLeastBytes) return Tensor::Allocate(type, shape);
  SENNIT_ASSIGN_OR_RETURN(PoolManager::Lease lease, pool->Borrow(size));
  const auto buffer = std::make_shared<LentBuffer>(pool, std::move(lease), size);
  return Tensor::InBuffer(type, shape, buffer, buffer->bytes());
}

class InProcessTransport final : public Transport {
 public:
  explicit InProcessTransport(StepObserver observer) : observer_(std::move(observer)) {}

  absl::StatusOr<WorkerIdentity> Start(const WorkerSetup& setup,
                                       const std::stop_token& /*stop*/) override {
    SENNIT_ASSIGN_OR_RETURN(host_, WorkerHost::Create(setup, CreateBackend));
    return WorkerIdentity{.pid = getpid(), .backend = host_->backend_name()};
  }

  WorkerLoss Serve(AnswerSink sink, const std::stop_token& stop) override {
    const auto outputs = std::make_shared<PoolManager>(Buffer::Allocate);
    const auto allocate = [&](DataType type, const Shape& shape) {
      return AllocateRecycled(outputs, type, shape);
    };
    while (const std::optional<RunOrder> order = NextOrder(stop)) {
      sink(order->batch, host_->Run(*order, {.allocate_output = allocate, .observer = observer_}));
    }
    return {.cause = absl::UnavailableError("the worker was stopped")};
  }

  absl::StatusOr<std::vector<std::string>> Survey(const PreparedModel& model) override {
    return host_->Survey(model);
  }

  absl::StatusOr<LoadReport> Load(PartitionId id, const PreparedModel& model,
                                  const Partition& partition) override {
    return host_->Load(id, model, partition);
  }

  absl::Status Unload(PartitionId id) override {
    host_->Unload(id);
    return absl::OkStatus();
  }

  absl::Status Run(RunOrder order) override {
    {
      const std::lock_guard lock(mutex_);
      orders_.push_back(std::move(order));
    }
    arrived_.notify_one();
    return absl::OkStatus();
  }

 private:
  std::optional<RunOrder> NextOrder(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [&] { return !orders_.empty(); });
    if (stop.stop_requested()) return std::nullopt;
    RunOrder order = std::move(orders_.front());
    orders_.pop_front();
    return order;
  }

  const StepObserver observer_;
  std::unique_ptr<WorkerHost> host_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<RunOrder> orders_;
};

}  // namespace

std::function<std::unique_ptr<Transport>()> InProcessWorkers(StepObserver observer) {
  return
      [observer = std::move(observer)] { return std::make_unique<InProcessTransport>(observer); };
}

}  // namespace sennit
