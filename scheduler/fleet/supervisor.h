// Keeps one worker alive or connected, with the stages that it should have.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "scheduler/dispatch/dispatcher.h"
#include "scheduler/fleet/mailbox.h"
#include "scheduler/fleet/suspects.h"

namespace sennit {

// One thread starts the worker, passes its answers to the dispatcher, and starts it again when it
// is lost. During each of the worker's lives a second thread makes the control calls. Thread-safe.
//
// A worker is given stages only during a term. A local worker's term lasts through restarts, after
// which its stages are loaded again, unless it keeps failing to start. A remote worker may never
// come back, so its term ends when it is lost or drains, and it begins the next one empty.
class Supervisor {
 public:
  struct Options {
    int id = 0;
    WorkerSetup setup;
    std::function<std::unique_ptr<Transport>()> make_transport;
    // Both are only for a remote worker. One that `claim` refuses is known by another address.
    std::string address;
    std::function<bool(uint64_t instance)> claim;
  };
  struct Standing {
    WorkerInfo info;
    // Differs for each term of any worker. 0 between terms.
    uint64_t term = 0;
    // The lesser of its budget and its device's memory. 0 for no limit.
    size_t memory_bytes = 0;
    bool has_budget = false;
    // Why it was last lost, or did not start. ALREADY_EXISTS if its claim was refused.
    absl::Status last_loss;
    bool ever_ready = false;
  };
  using SurveyMail = std::shared_ptr<Mailbox<absl::StatusOr<std::vector<std::string>>>>;
  using LoadMail = std::shared_ptr<Mailbox<absl::StatusOr<LoadReport>>>;

  // Rings `bell` when there is mail, and when its standing changes.
  Supervisor(Options options, Dispatcher& dispatcher, Observer& observer, Doorbell& bell);

  // Called once, for a local worker. Fails for good if the first worker refuses to start, or all
  // are lost starting.
  absl::Status WaitUntilReady() { return first_start_.get_future().get(); }
  Standing standing() const;
  std::optional<int> device_number() const {
    return options_.setup.device ? std::optional(options_.setup.device->number) : std::nullopt;
  }

  // These three do not wait, and reach the worker in order. UNAVAILABLE means that the term ended.
  SurveyMail Survey(const std::shared_ptr<const PreparedModel>& model);
  // An error follows the report if a restarted worker refuses the stage, or its device fails.
  LoadMail Host(std::shared_ptr<const Deployment> model, size_t stage);
  // Undoes `Host`, once the stage's batches are answered.
  void Drop(PartitionId id);

  // Ends the term now, and the link to the worker once its batches are answered.
  void Retire();
  // Ends both at once.
  void RequestStop() { thread_.request_stop(); }
  bool stopped() const { return stopped_; }
  void Join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  struct Errand {
    // Made again if a local worker is lost meanwhile.
    std::function<absl::Status(Transport& transport, const std::stop_token& stop)> call;
    std::function<void(const absl::Status& error)> fail = [](const absl::Status& /*error*/) {};
    Suspects::Subject subject;
  };
  struct HostedStage {
    const Stage& stage() const { return model->stages[index]; }

    std::shared_ptr<const Deployment> model;
    size_t index = 0;
    LoadMail mail;
  };
  // What the control thread was doing when the worker was lost.
  enum class Activity : uint8_t { kIdle, kReloading, kErrand };

  bool remote() const { return !options_.address.empty(); }
  void Post(Errand errand);
  void Forget(PartitionId id);
  void ReportDeviceFault(PartitionId id, const absl::Status& cause);
  Dispatcher::WorkerLink LinkTo(std::shared_ptr<Transport> transport,
                                const WorkerIdentity& identity);
  absl::Status Load(Transport& transport, const HostedStage& hosted);

  void Main(const std::stop_token& stop);
  // Returns whether the worker became ready.
  bool Live(const std::stop_token& stop);
  bool Mourn(const WorkerLoss& loss, Activity activity, bool stopping);
  // Whether the worker that last answered here is still in use at another address.
  bool IsInUseElsewhere();
  void EndTerm();
  void FailErrands(const absl::Status& cause);

  // The control thread. Those that return a bool return false when the worker is lost.
  Activity Control(Transport& transport, const std::stop_token& stop);
  bool RunFirstErrand(Transport& transport, const std::stop_token& stop);
  absl::Status Attempt(const Errand& errand, Transport& transport, const std::stop_token& stop);
  bool Reload(Transport& transport, const std::vector<HostedStage>& stages);

  const Options options_;
  Dispatcher& dispatcher_;
  Observer& observer_;
  Doorbell& bell_;
  std::promise<absl::Status> first_start_;
  std::atomic<uint64_t> term_ = 0;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> stopped_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Standing standing_;
  std::deque<Errand> errands_;
  std::vector<HostedStage> hosted_;

  // Used by one of the two threads at a time.
  Suspects suspects_;
  // The instance whose claim was last refused, or 0.
  uint64_t claimed_elsewhere_ = 0;

  std::jthread thread_;
};

}  // namespace sennit
