// The requests of one model that have not started, and which of them run together.
#pragma once

#include <deque>
#include <vector>

#include "scheduler/dispatch/ticket.h"

namespace sennit {

// In order of rank. Not thread-safe.
class WaitingLine {
 public:
  size_t size() const { return pieces_.size(); }
  bool empty() const { return pieces_.empty(); }
  const Ticket& front() const { return *pieces_.front().ticket; }

  void Add(Piece piece);
  void Remove(const Ticket& ticket);
  std::deque<Piece> TakeAll() { return std::exchange(pieces_, {}); }
  // The first request, or as much of it as one batch holds, and others that can share its run.
  // The line is divided among `takers`, so that the first of them does not leave the rest idle.
  std::vector<Piece> TakeBatch(size_t takers, bool for_device);

 private:
  std::deque<Piece> pieces_;
};

}  // namespace sennit
