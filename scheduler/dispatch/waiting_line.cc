#include "scheduler/dispatch/waiting_line.h"

#include <algorithm>

namespace sennit {

void WaitingLine::Add(Piece piece) {
  const auto rank = [](const Piece& other) { return other.ticket->rank(); };
  const auto place = std::ranges::upper_bound(pieces_, rank(piece), {}, rank);
  pieces_.insert(place, std::move(piece));
}

void WaitingLine::Remove(const Ticket& ticket) {
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.ticket.get() == &ticket; });
}

std::vector<Piece> WaitingLine::TakeBatch(size_t takers) {
  const Ticket& first = front();
  const Batching& batching = first.batching();
  const size_t share = (pieces_.size() + takers - 1) / takers;
  std::vector<Piece> batch = {pieces_.front()};
  if (batch.front().rows > batching.max_rows) {
    batch.front().rows = batching.max_rows;
    pieces_.front().first_row += batching.max_rows;
    pieces_.front().rows -= batching.max_rows;
    return batch;
  }
  pieces_.pop_front();
  if (!first.batches() || batch.front().alone) return batch;

  int64_t rows = batch.front().rows;
  size_t bytes = first.input_bytes();
  auto next = pieces_.begin();
  while (next != pieces_.end() && batch.size() < share && rows < batching.max_rows) {
    const Ticket& other = *next->ticket;
    // Less urgent rows would only delay the batch.
    if (other.rank().first != first.rank().first) break;
    if (!other.batches() || next->alone || next->rows > batching.max_rows - rows ||
        bytes + other.input_bytes() > kMaxMergedBytes ||
        !batching.CanMerge(first.inputs(), other.inputs())) {
      ++next;
      continue;
    }
    rows += next->rows;
    bytes += other.input_bytes();
    batch.push_back(std::move(*next));
    next = pieces_.erase(next);
  }
  return batch;
}

}  // namespace sennit
