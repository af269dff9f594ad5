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

std::vector<Piece> WaitingLine::TakeBatch(size_t takers, bool for_device) {
  const Ticket& first = front();
  const Batching& batching = first.batching();
  const Batching::Limits& most = for_device ? batching.on_device : batching.on_host;
  const size_t share = (pieces_.size() + takers - 1) / takers;
  std::vector<Piece> batch = {pieces_.front()};
  if (batch.front().rows > most.rows) {
    batch.front().rows = most.rows;
    pieces_.front().first_row += most.rows;
    pieces_.front().rows -= most.rows;
    return batch;
  }
  pieces_.pop_front();
  if (!first.batches() || batch.front().alone) return batch;

  int64_t rows = batch.front().rows;
  size_t bytes = first.input_bytes();
  auto next = pieces_.begin();
  while (next != pieces_.end() && batch.size() < share && rows < most.rows) {
    const Ticket& other = *next->ticket;
    // Less urgent rows would only delay the batch.
    if (other.rank().first != first.rank().first) break;
    if (!other.batches() || next->alone || next->rows > most.rows - rows ||
        bytes + other.input_bytes() > most.merged_bytes ||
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
