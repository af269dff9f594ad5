// The requests of one model that have not started, and which of them run together.
#pragma once

#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "scheduler/dispatch/ticket.h"

namespace sennit {

// In order of rank. Not thread-safe.
//
// Under overload the oldest requests are those about to be given up, and to run them in order would
// answer none in time. So once a caller has given up, and until the line is empty, a batch begins
// at the first request that it can answer in time. The others keep their place.
class WaitingLine {
 public:
  // How many may start now: none while the first batch waits for company.
  size_t due() const;
  // How many count towards the `QueuePolicy::max_size` of this ticket.
  size_t CountPeers(const Ticket& ticket) const;
  const Ticket& front() const { return *pieces_.front().ticket; }

  void Add(Piece piece);
  // The ticket has failed.
  void Remove(const Ticket& ticket);
  // The ticket has not started, and its time is up.
  void Postpone(const std::shared_ptr<Ticket>& ticket);
  // Both are for good.
  void StopHolding() { holds_ = false; }
  void StopMerging() { merges_ = false; }
  std::deque<Piece> TakeAll() { return std::exchange(pieces_, {}); }
  // The first request, or as much of it as one batch holds, and others that can share its run.
  // The line is divided among `takers`, so that the first of them does not leave the rest idle.
  std::vector<Piece> TakeBatch(size_t takers, bool for_device);
  // How long a batch took to go through the whole model.
  void NoteRun(std::span<const Piece> batch, std::chrono::duration<double> time);

 private:
  // The first pieces, as a batch for a model that asks for batches of some size.
  struct Gathering {
    size_t pieces = 0;
    // It has no more reason to wait.
    bool due = true;
  };

  bool MayShare(const Piece& piece) const;
  Gathering Gather(int64_t most_rows) const;
  // The position of the next batch's first piece, and the most pieces in that batch.
  std::pair<size_t, size_t> ChooseLead(size_t share, int64_t most_rows) const;
  bool IsInTime(const Piece& lead, size_t pieces, int64_t most_rows,
                Ticket::Clock::time_point now) const;

  std::deque<Piece> pieces_;
  bool holds_ = true;
  bool merges_ = true;
  bool overloaded_ = false;
  // Of input, in recent runs.
  std::chrono::duration<double> time_per_byte_{};
};

}  // namespace sennit
