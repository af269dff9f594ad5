#include "scheduler/dispatch/waiting_line.h"

#include <algorithm>

namespace sennit {
namespace {

// Runs vary, and the answer still has to reach the caller.
constexpr double kRunTimeMargin = 1.5;

double BytesPerRow(const Ticket& ticket) {
  return static_cast<double>(std::max<size_t>(ticket.work_bytes(), 1)) /
         static_cast<double>(ticket.rows());
}

}  // namespace

size_t WaitingLine::due() const {
  const bool held = holds_ && !pieces_.empty() && front().held_until() &&
                    !Gather(front().batching().on_host.rows).due;
  return held ? 0 : pieces_.size();
}

size_t WaitingLine::CountPeers(const Ticket& ticket) const {
  if (ticket.model().queue.priority_levels == 0) return pieces_.size();
  return std::ranges::count(pieces_, ticket.rank().level,
                            [](const Piece& piece) { return piece.ticket->rank().level; });
}

void WaitingLine::Add(Piece piece) {
  if (pieces_.empty()) overloaded_ = false;
  const auto rank = [](const Piece& other) { return other.ticket->rank(); };
  const auto place = std::ranges::upper_bound(pieces_, rank(piece), {}, rank);
  pieces_.insert(place, std::move(piece));
}

void WaitingLine::Remove(const Ticket& ticket) {
  std::erase_if(pieces_, [&](const Piece& piece) { return piece.ticket.get() == &ticket; });
  if (ticket.needed_by() && ticket.cancelled()) overloaded_ = true;
}

void WaitingLine::Postpone(const std::shared_ptr<Ticket>& ticket) {
  Remove(*ticket);
  ticket->MarkLate();
  Add({.ticket = ticket, .rows = ticket->rows()});
}

bool WaitingLine::MayShare(const Piece& piece) const {
  return merges_ && piece.ticket->batches() && !piece.alone;
}

// The longest run of pieces that has a preferred size. Failing that, or once one of them has waited
// long enough, as many as fit. Priorities mix, since the size is what was asked for.
WaitingLine::Gathering WaitingLine::Gather(int64_t most_rows) const {
  const std::set<int64_t>& preferred = front().model().queue.preferred_rows;
  const Ticket::Clock::time_point now = Ticket::Clock::now();
  size_t fitting = 0;
  size_t best = 0;
  int64_t rows = 0;
  bool overdue = false;
  for (const Piece& piece : pieces_) {
    if (!MayShare(piece) || piece.rows > most_rows - rows ||
        !front().batching().CanMerge(front().inputs(), piece.ticket->inputs())) {
      break;
    }
    ++fitting;
    rows += piece.rows;
    if (preferred.contains(rows)) best = fitting;
    const auto until = piece.ticket->held_until();
    overdue = overdue || (until && *until <= now);
  }
  if (best > 0 && !overdue) return {.pieces = best};
  const int64_t enough = preferred.empty() ? most_rows : std::min(most_rows, *preferred.rbegin());
  return {.pieces = fitting, .due = overdue || fitting < pieces_.size() || rows >= enough};
}

std::vector<Piece> WaitingLine::TakeBatch(size_t takers, bool for_device) {
  const Batching& batching = front().batching();
  const Batching::Limits& most = for_device ? batching.on_device : batching.on_host;
  if (front().model().queue.gathers() && !overloaded_) {
    const auto end = pieces_.begin() + static_cast<ptrdiff_t>(Gather(most.rows).pieces);
    std::vector<Piece> gathered(pieces_.begin(), end);
    pieces_.erase(pieces_.begin(), end);
    if (!gathered.empty()) return gathered;
  }
  const auto [position, share] = ChooseLead((pieces_.size() + takers - 1) / takers, most.rows);
  const auto lead = pieces_.begin() + static_cast<ptrdiff_t>(position);
  const Ticket& first = *lead->ticket;
  std::vector<Piece> batch = {*lead};
  if (lead->rows > most.rows) {
    batch.front().rows = most.rows;
    lead->first_row += most.rows;
    lead->rows -= most.rows;
    return batch;
  }
  auto next = pieces_.erase(lead);
  if (!MayShare(batch.front())) return batch;

  int64_t rows = batch.front().rows;
  size_t bytes = first.input_bytes();
  while (next != pieces_.end() && batch.size() < share && rows < most.rows) {
    const Ticket& other = *next->ticket;
    // Less urgent rows would only delay the batch.
    if (other.rank().level != first.rank().level) break;
    if (!MayShare(*next) || next->rows > most.rows - rows ||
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

void WaitingLine::NoteRun(std::span<const Piece> batch, std::chrono::duration<double> time) {
  double bytes = 0;
  for (const Piece& piece : batch) {
    bytes += BytesPerRow(*piece.ticket) * static_cast<double>(piece.rows);
  }
  const bool is_first = time_per_byte_.count() == 0;
  time_per_byte_ += ((time / bytes) - time_per_byte_) / (is_first ? 1 : 4);
}

// A full batch if any request has time for one, and otherwise a smaller one.
std::pair<size_t, size_t> WaitingLine::ChooseLead(size_t share, int64_t most_rows) const {
  if (!overloaded_) return {0, share};
  const Ticket::Clock::time_point now = Ticket::Clock::now();
  for (size_t pieces = std::min<size_t>(share, most_rows); pieces > 0; pieces /= 2) {
    for (size_t i = 0; i < pieces_.size(); ++i) {
      if (pieces_[i].ticket->rank().level != front().rank().level) break;
      if (IsInTime(pieces_[i], pieces, most_rows, now)) return {i, pieces};
    }
  }
  return {0, share};
}

// Supposes that the batch's other pieces are like its first.
bool WaitingLine::IsInTime(const Piece& lead, size_t pieces, int64_t most_rows,
                           Ticket::Clock::time_point now) const {
  const Ticket& ticket = *lead.ticket;
  if (!ticket.needed_by()) return true;
  const int64_t room = ticket.batches() ? most_rows / lead.rows : 1;
  const int64_t rows = lead.rows * std::clamp<int64_t>(room, 1, static_cast<int64_t>(pieces));
  return time_per_byte_ * BytesPerRow(ticket) * rows * kRunTimeMargin <= *ticket.needed_by() - now;
}

}  // namespace sennit
