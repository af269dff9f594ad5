// One request, from its arrival to its answer.
#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "scheduler/dispatch/batching.h"
#include "scheduler/scheduler.h"

namespace sennit {

// What stays the same however a model is cut and placed. The dispatcher knows it by its address.
struct QueuedModel {
  std::string name;
  QueueOptions queue;
  Batching batching;
};

// Its rows may run in several jobs, and beside those of other tickets. Not thread-safe.
class Ticket {
 public:
  using Clock = std::chrono::steady_clock;
  // The least goes first.
  struct Rank {
    auto operator<=>(const Rank&) const = default;

    // The priority less one, so that 0 wraps round to the end.
    uint64_t level = 0;
    bool late = false;
    Clock::time_point arrival;
  };

  // `model` also keeps the model loaded.
  Ticket(std::shared_ptr<const QueuedModel> model, InferRequest request, InferCallback done);

  const QueuedModel& model() const { return *model_; }
  const Batching& batching() const { return model_->batching; }
  // Until it is settled.
  const std::vector<Tensor>& inputs() const { return request_.inputs; }
  size_t input_bytes() const { return input_bytes_; }
  // What a run's time is taken to grow with. An encoded image counts as one byte, since its length
  // says little of the model's work.
  size_t work_bytes() const { return work_bytes_; }
  // Whether it can be merged and split. If not, it counts as one row.
  bool batches() const { return batches_; }
  int64_t rows() const { return rows_; }
  Rank rank() const { return {request_.priority - 1, late_, arrival_}; }
  const QueuePolicy& policy() const;
  // When it gives up or falls behind, unless it has started.
  std::optional<Clock::time_point> deadline() const;
  // When it stops waiting for company, unless it has started or does not wait.
  std::optional<Clock::time_point> held_until() const;
  std::optional<size_t> replica() const { return request_.replica; }
  std::optional<Clock::time_point> needed_by() const { return request_.needed_by; }
  bool follow_up() const { return request_.follow_up; }
  bool cancelled() const { return request_.cancel.stop_requested(); }
  // `action` runs on the thread that cancels, and never after `Answer`.
  void OnCancel(std::function<void()> action);

  void Accept() { accepted_ = true; }
  bool accepted() const { return accepted_; }
  // Changes its rank.
  void MarkLate() { late_ = true; }
  // Notes that some of its rows have reached a worker.
  void Start();
  // Keeps the outputs of `count` rows from `first` on. Returns whether all rows now have theirs.
  bool Deliver(int64_t first, int64_t count, std::vector<Tensor> outputs,
               const InferTimings& timings);
  void CountRun(InferResult::Run run) { result_.runs.push_back(run); }

  // Fixes the answer: the outputs if `status` is OK. Nothing but `Answer` changes it after that.
  void Settle(absl::Status status) { outcome_ = std::move(status); }
  bool settled() const { return outcome_.has_value(); }
  // Calls back.
  void Answer();

 private:
  absl::StatusOr<InferResult> TakeResult();

  const std::shared_ptr<const QueuedModel> model_;
  const Clock::time_point arrival_ = Clock::now();
  InferRequest request_;
  InferCallback done_;
  size_t input_bytes_ = 0;
  size_t work_bytes_ = 0;
  bool batches_ = false;
  int64_t rows_ = 1;
  bool accepted_ = false;
  bool late_ = false;
  bool started_ = false;
  int64_t rows_delivered_ = 0;
  // By first row.
  std::map<int64_t, std::vector<Tensor>> outputs_;
  InferResult result_;
  std::optional<absl::Status> outcome_;
  std::optional<std::stop_callback<std::function<void()>>> on_cancel_;
};

// Some or all of a ticket's rows.
struct Piece {
  bool whole() const { return rows == ticket->rows(); }

  std::shared_ptr<Ticket> ticket;
  int64_t first_row = 0;
  int64_t rows = 0;
  // It was in a batch that failed, and so shares no other.
  bool alone = false;
};

}  // namespace sennit
