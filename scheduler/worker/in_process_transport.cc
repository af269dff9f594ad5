// A worker inside the scheduler's process: the thread that serves it runs its batches.
#include <unistd.h>

#include <condition_variable>
#include <deque>

#include "scheduler/worker/entry_points.h"
#include "scheduler/worker/worker_host.h"

namespace sennit {
namespace {

class InProcessTransport final : public Transport {
 public:
  explicit InProcessTransport(StepObserver observer) : observer_(std::move(observer)) {}

  absl::StatusOr<WorkerIdentity> Start(const WorkerSetup& setup,
                                       const std::stop_token& /*stop*/) override {
    SENNIT_ASSIGN_OR_RETURN(host_, WorkerHost::Create(setup, CreateBackend));
    return WorkerIdentity{.pid = getpid(), .backend = host_->backend_name()};
  }

  WorkerLoss Serve(AnswerSink sink, const std::stop_token& stop) override {
    while (const std::optional<RunOrder> order = NextOrder(stop)) {
      sink(order->batch, host_->Run(*order, {.observer = observer_}));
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
