#include "scheduler/ipc/region_pool.h"

#include <algorithm>
#include <vector>

#include "graph/core/status.h"

namespace sennit {

absl::StatusOr<std::shared_ptr<SharedRegion>> RegionPool::Borrow(size_t size) {
  std::unique_ptr<SharedRegion> region = TakeIdle(SharedRegion::CapacityFor(size));
  if (!region) {
    SENNIT_ASSIGN_OR_RETURN(region, SharedRegion::Create(size));
  }
  return Lend(std::move(region));
}

std::shared_ptr<SharedRegion> RegionPool::Adopt(std::unique_ptr<SharedRegion> region) {
  // Otherwise the pool would grow with every load, whose first outputs come in new regions.
  if (const auto displaced = TakeIdle(region->bytes().size())) displaced->Discard();
  return Lend(std::move(region));
}

std::shared_ptr<SharedRegion> RegionPool::Lend(std::unique_ptr<SharedRegion> region) {
  lent_bytes_ += region->bytes().size();
  return {region.release(), [pool = shared_from_this()](SharedRegion* lent) {
            pool->GiveBack(std::unique_ptr<SharedRegion>(lent));
          }};
}

absl::StatusOr<Tensor> RegionPool::Allocate(DataType type, Shape shape) {
  return AllocateSendable(type, std::move(shape), [this](size_t size) { return Borrow(size); });
}

absl::StatusOr<Tensor> RegionPool::Share(Tensor tensor) {
  return MakeSendable(std::move(tensor), [this](size_t size) { return Borrow(size); });
}

std::unique_ptr<SharedRegion> RegionPool::TakeIdle(size_t capacity) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& region) {
    return region->bytes().size() == capacity;
  });
  if (found == idle_.rend()) return nullptr;
  std::unique_ptr<SharedRegion> region = std::move(*found);
  idle_.erase(std::next(found).base());
  idle_bytes_ -= capacity;
  return region;
}

void RegionPool::GiveBack(std::unique_ptr<SharedRegion> region) {
  lent_bytes_ -= region->bytes().size();
  std::vector<std::unique_ptr<SharedRegion>> surplus;
  if (region->bytes().size() > max_idle_bytes_) {
    surplus.push_back(std::move(region));
  } else {
    const std::lock_guard lock(mutex_);
    idle_bytes_ += region->bytes().size();
    idle_.push_back(std::move(region));
    while (idle_bytes_ > max_idle_bytes_ || idle_.size() > kMaxIdleRegions) {
      idle_bytes_ -= idle_.front()->bytes().size();
      surplus.push_back(std::move(idle_.front()));
      idle_.pop_front();
    }
  }
  // Workers hear of it only with a later batch.
  for (const auto& unwanted : surplus) unwanted->Discard();
}

}  // namespace sennit
