// Reuses shared regions, so that in a steady state no process maps or faults in anything.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "scheduler/ipc/shared_region.h"

namespace sennit {

// A front end or listener has one, which owns every region, including those that workers make. A
// region comes back when the last pointer to it is gone. Thread-safe, and always held by a
// `shared_ptr`.
class RegionPool : public std::enable_shared_from_this<RegionPool> {
 public:
  // Past either limit the regions that have been idle longest are freed.
  static constexpr size_t kMaxIdleBytes = size_t{256} << 20;
  static constexpr size_t kMaxIdleRegions = 256;

  explicit RegionPool(size_t max_idle_bytes = kMaxIdleBytes) : max_idle_bytes_(max_idle_bytes) {}

  // At least `size` bytes, holding garbage.
  absl::StatusOr<std::shared_ptr<SharedRegion>> Borrow(size_t size);
  // Takes over a region, in place of an idle one of its size, and lends it out at once.
  std::shared_ptr<SharedRegion> Adopt(std::unique_ptr<SharedRegion> region);

  // `AllocateSendable` and `MakeSendable`, with regions from here.
  absl::StatusOr<Tensor> Allocate(DataType type, Shape shape);
  absl::StatusOr<Tensor> Share(Tensor tensor);

  size_t lent_bytes() const { return lent_bytes_; }
  size_t idle_bytes() const { return idle_bytes_; }

 private:
  std::shared_ptr<SharedRegion> Lend(std::unique_ptr<SharedRegion> region);
  std::unique_ptr<SharedRegion> TakeIdle(size_t capacity);
  void GiveBack(std::unique_ptr<SharedRegion> region);

  const size_t max_idle_bytes_;
  std::mutex mutex_;
  // The most recently used is last.
  std::deque<std::unique_ptr<SharedRegion>> idle_;
  std::atomic<size_t> idle_bytes_ = 0;
  std::atomic<size_t> lent_bytes_ = 0;
};

}  // namespace sennit
