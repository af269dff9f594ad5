#include "scheduler/dispatch/ticket.h"

#include <algorithm>

namespace sennit {
namespace {

// As good as for ever, and far from overflowing the clock.
constexpr std::chrono::microseconds kLongestWait = std::chrono::years(1);

}  // namespace

Ticket::Ticket(std::shared_ptr<const QueuedModel> model, InferRequest request, InferCallback done)
    : model_(std::move(model)), request_(std::move(request)), done_(std::move(done)) {
  for (const Tensor& input : request_.inputs) {
    input_bytes_ += input.bytes().size();
    work_bytes_ += input.type() == DataType::kBytes ? input.element_count() : input.bytes().size();
  }
  const int64_t rows = batching().RowsOf(request_.inputs);
  batches_ = rows > 0;
  if (batches_) rows_ = rows;
  const QueueOptions& queue = model_->queue;
  if (queue.priority_levels > 0 &&
      (request_.priority == 0 || request_.priority > queue.priority_levels)) {
    request_.priority = queue.default_priority;
  }
}

const QueuePolicy& Ticket::policy() const {
  const QueueOptions& queue = model_->queue;
  const auto own = queue.policies.find(request_.priority);
  return own == queue.policies.end() ? queue.default_policy : own->second;
}

std::optional<Ticket::Clock::time_point> Ticket::deadline() const {
  std::chrono::microseconds shortest = kLongestWait;
  for (const std::chrono::microseconds timeout : {request_.queue_timeout, policy().timeout}) {
    if (timeout.count() > 0) shortest = std::min(shortest, timeout);
  }
  if (shortest == kLongestWait || replica()) return std::nullopt;
  return arrival_ + shortest;
}

std::optional<Ticket::Clock::time_point> Ticket::held_until() const {
  const std::chrono::microseconds delay = model_->queue.max_delay;
  if (delay.count() <= 0 || !batches_ || started_ || replica()) return std::nullopt;
  return arrival_ + std::min(delay, kLongestWait);
}

void Ticket::OnCancel(std::function<void()> action) {
  on_cancel_.emplace(request_.cancel, std::move(action));
}

void Ticket::Start() {
  if (!std::exchange(started_, true)) result_.timings.queue = Clock::now() - arrival_;
}

bool Ticket::Deliver(int64_t first, int64_t count, std::vector<Tensor> outputs,
                     const InferTimings& timings) {
  outputs_[first] = std::move(outputs);
  result_.timings.queue += timings.queue;
  result_.timings.compute += timings.compute;
  rows_delivered_ += count;
  return rows_delivered_ == rows_;
}

absl::StatusOr<InferResult> Ticket::TakeResult() {
  const auto pieces = std::exchange(outputs_, {});
  SENNIT_RETURN_IF_ERROR(*outcome_);
  result_.outputs = pieces.begin()->second;
  for (size_t i = 0; pieces.size() > 1 && i < result_.outputs.size(); ++i) {
    if (!batching().proof.batched_outputs[i]) continue;
    std::vector<Tensor> parts;
    for (const auto& [first_row, outputs] : pieces) parts.push_back(outputs[i]);
    SENNIT_ASSIGN_OR_RETURN(result_.outputs[i], JoinRows(parts, Tensor::Allocate));
  }
  result_.timings.total = Clock::now() - arrival_;
  return std::move(result_);
}

void Ticket::Answer() {
  on_cancel_.reset();
  request_.inputs.clear();
  std::exchange(done_, nullptr)(TakeResult());
}

}  // namespace sennit
