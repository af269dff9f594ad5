#include "compute/memory/pool_manager.h"

#include <algorithm>

#include "graph/core/status.h"

namespace sennit {

PoolManager::Lease::~Lease() {
  if (!arena_) return;
  const std::scoped_lock lock(pool_->mutex_);
  pool_->idle_.push_back(std::move(arena_));
}

absl::StatusOr<PoolManager::Lease> PoolManager::Borrow(size_t size) {
  const std::scoped_lock lock(mutex_);
  if (!idle_.empty()) {
    // The last one given back that fits is the likeliest to be in a cache.
    const auto fits = std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& arena) {
      return arena->bytes().size() >= size;
    });
    if (fits != idle_.rend()) std::iter_swap(fits, idle_.rbegin());
    std::shared_ptr<Buffer> arena = std::move(idle_.back());
    idle_.pop_back();
    if (arena->bytes().size() >= size) return Lease(*this, std::move(arena));
    total_bytes_ -= arena->bytes().size();
  }
  SENNIT_ASSIGN_OR_RETURN(std::shared_ptr<Buffer> arena, allocator_(size));
  total_bytes_ += arena->bytes().size();
  return Lease(*this, std::move(arena));
}

void PoolManager::Trim() {
  const std::scoped_lock lock(mutex_);
  for (const auto& arena : idle_) total_bytes_ -= arena->bytes().size();
  idle_.clear();
}

size_t PoolManager::total_bytes() const {
  const std::scoped_lock lock(mutex_);
  return total_bytes_;
}

}  // namespace sennit
