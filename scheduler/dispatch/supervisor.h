// Keeps one worker alive, with the stages that it should have.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "scheduler/dispatch/dispatcher.h"

namespace sennit {

// One thread starts the worker, passes its answers to the dispatcher, and starts it again when it
// is lost. During each of the worker's lives a second thread makes the control calls. Thread-safe.
class Supervisor {
 public:
  using TransportFactory = std::function<std::unique_ptr<Transport>()>;
  using ControlCall = std::function<absl::Status(Transport& transport)>;

  Supervisor(int id, WorkerSetup setup, TransportFactory make_transport, Dispatcher& dispatcher,
             Observer& observer);

  // Called once. Fails for good if the first worker refuses to start, or all are lost starting.
  absl::Status WaitUntilReady() { return first_start_.get_future().get(); }
  WorkerInfo info() const;

  // Makes the call after those before it, and again if the worker is lost meanwhile.
  std::future<absl::Status> Call(ControlCall call);
  // Loads a stage and, if that works, loads it again after every restart. `report` must stay valid
  // until the result is there.
  std::future<absl::Status> Host(std::shared_ptr<const Deployment> model, size_t stage,
                                 LoadReport& report);
  // Undoes `Host`, without waiting.
  void Drop(PartitionId id);

  // Ends the worker for good. Calls fail from then on.
  void RequestStop() { thread_.request_stop(); }
  void Join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  struct Errand {
    ControlCall call;
    std::promise<absl::Status> outcome;
    RetryBudget retries;
  };
  struct HostedStage {
    const Stage& stage() const { return model->stages[index]; }

    std::shared_ptr<const Deployment> model;
    size_t index = 0;
  };
  // What the control thread was doing when the worker was lost.
  enum class Activity : uint8_t { kIdle, kReloading, kErrand };
  struct Life {
    WorkerLoss loss;
    bool became_ready = false;
  };

  void Main(const std::stop_token& stop);
  Life Live(const std::stop_token& stop);
  Life Mourn(const WorkerLoss& loss, Activity activity, bool stopping);
  void ChargeFirstErrand(const absl::Status& cause, bool strike);
  void GiveUp(const absl::Status& cause);
  void FailErrands(const absl::Status& cause);

  // The control thread. Those that return a bool return false when the worker is lost.
  Activity Control(Transport& transport, const std::stop_token& stop);
  bool RunFirstErrand(Transport& transport);
  bool Reload(Transport& transport, std::vector<HostedStage>& missing);

  const int id_;
  const WorkerSetup setup_;
  const TransportFactory make_transport_;
  Dispatcher& dispatcher_;
  Observer& observer_;
  std::promise<absl::Status> first_start_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  WorkerInfo info_;
  std::deque<Errand> errands_;
  std::vector<HostedStage> hosted_;
  bool stopped_ = false;

  // Used by one of the two threads at a time.
  bool ever_ready_ = false;
  bool errand_is_suspect_ = false;

  std::jthread thread_;
};

}  // namespace sennit
