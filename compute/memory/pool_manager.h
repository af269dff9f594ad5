// Lends arenas to concurrent runs.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "graph/core/buffer.h"

namespace sennit {

// Holds as many arenas as were ever in use at once, whatever the number of models and shapes: an
// idle arena that is too small is replaced, not joined, by a larger one. Thread-safe.
class PoolManager {
 public:
  using Allocator = std::function<absl::StatusOr<std::shared_ptr<Buffer>>(size_t size)>;

  // Gives its arena back when destroyed, which must be before the manager is.
  class Lease {
   public:
    Lease(Lease&&) = default;
    Lease& operator=(Lease&&) = delete;
    ~Lease();

    std::byte* data() const { return arena_->bytes().data(); }

   private:
    friend class PoolManager;
    Lease(PoolManager& pool, std::shared_ptr<Buffer> arena)
        : pool_(&pool), arena_(std::move(arena)) {}

    PoolManager* pool_;
    std::shared_ptr<Buffer> arena_;
  };

  explicit PoolManager(Allocator allocator) : allocator_(std::move(allocator)) {}

  // An arena of at least `size` bytes, holding garbage.
  absl::StatusOr<Lease> Borrow(size_t size);
  // Frees the idle arenas.
  void Trim();
  // Lent and idle together.
  size_t total_bytes() const;

 private:
  Allocator allocator_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Buffer>> idle_;
  size_t total_bytes_ = 0;
};

}  // namespace sennit
