#include "scheduler/dispatch/ticket.h"

#include <algorithm>

namespace sennit {

Ticket::Ticket(std::shared_ptr<const QueuedModel> model, InferRequest request, InferCallback done)
    : model_(std::move(model)), request_(std::move(request)), done_(std::move(done)) {
  for (const Tensor& input : request_.inputs) input_bytes_ += input.bytes().size();
  const int64_t rows = batching().RowsOf(request_.inputs);
  batches_ = rows > 0;
  if (batches_) rows_ = rows;
}

std::optional<Ticket::Clock::time_point> Ticket::deadline() const {
  // As good as for ever, and far from overflowing the clock.
  constexpr std::chrono::microseconds kLongest = std::chrono::years(1);
  if (request_.queue_timeout.count() <= 0) return std::nullopt;
  return arrival_ + std::min(request_.queue_timeout, kLongest);
}

void Ticket::OnCancel(std::function<void()> action) {
  on_cancel_.emplace(request_.cancel, std::move(action));
}

void Ticket::Start() {
  if (!std::exchange(started_, true)) result_.timings.queue = Clock::now() - arrival_;
}

bool Ticket::Deliver(int64_t first, int64_t count, std::vector<Tensor> outputs,
                     const InferTimings& timings, int runs) {
  outputs_[first] = std::move(outputs);
  result_.timings.queue += timings.queue;
  result_.timings.compute += timings.compute;
  result_.runs += runs;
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
    SENNIT_ASSIGN_OR_RETURN(const Shape shape, JoinedShape(parts));
    SENNIT_ASSIGN_OR_RETURN(result_.outputs[i], Tensor::Allocate(parts.front().type(), shape));
    JoinRows(parts, result_.outputs[i]);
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
