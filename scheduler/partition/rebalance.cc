#include "scheduler/partition/rebalance.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace sennit {
namespace {

class Rebalancer {
 public:
  Rebalancer(std::span<const PlannedPartition> partitions, std::span<const std::string> backends,
             const MemoryBudget& budget, std::vector<std::vector<int>>& holders)
      : partitions_(partitions),
        backends_(backends),
        budget_(budget),
        holders_(holders),
        held_(backends.size()) {
    for (size_t index = 0; index < holders.size(); ++index) {
      for (const int worker : holders[index]) held_[worker].push_back(index);
    }
  }

  void Uncrowd() {
    for (int worker = 0; worker < std::ssize(held_); ++worker) {
      for (const size_t index : std::vector(held_[worker])) {
        if (held_[worker].size() > 1 && holders_[index].size() > 1) Remove(index, worker);
      }
    }
  }

  bool HouseOrphans() {
    std::vector<std::pair<size_t, size_t>> orphans;
    for (size_t index = 0; index < holders_.size(); ++index) {
      if (holders_[index].empty()) orphans.emplace_back(partitions_[index].memory.total(), index);
    }
    std::ranges::sort(orphans, std::greater());
    return std::ranges::all_of(orphans, [&](const auto& orphan) { return House(orphan.second); });
  }

  void FillEmptyWorkers() {
    for (int worker = 0; worker < std::ssize(held_); ++worker) {
      if (!held_[worker].empty()) continue;
      if (const std::optional<size_t> index = Neediest(worker)) Add(*index, worker);
    }
  }

  // Turns one replica into that of a partition with at least two fewer.
  void EvenOut() {
    for (int worker = 0; worker < std::ssize(held_); ++worker) {
      if (held_[worker].size() != 1) continue;
      const size_t own = held_[worker].front();
      const std::optional<size_t> other = Neediest(worker);
      if (!other || holders_[own].size() < holders_[*other].size() + 2) continue;
      Remove(own, worker);
      return Add(*other, worker);
    }
  }

 private:
  void Add(size_t index, int worker) {
    holders_[index].push_back(worker);
    held_[worker].push_back(index);
  }
  void Remove(size_t index, int worker) {
    std::erase(holders_[index], worker);
    std::erase(held_[worker], index);
  }

  bool Fits(size_t index, int worker, std::span<const size_t> beside) const {
    MemoryNeed need = partitions_[index].memory;
    for (const size_t other : beside) need = need + partitions_[other].memory;
    return backends_[worker] == partitions_[index].backend && budget_.Fits(worker, need);
  }

  // The partitions that only this worker has.
  std::vector<size_t> Sole(int worker) const {
    std::vector<size_t> sole = held_[worker];
    std::erase_if(sole, [&](size_t index) { return holders_[index].size() > 1; });
    return sole;
  }

  bool House(size_t index) {
    std::optional<std::tuple<size_t, size_t, size_t, int>> best;
    for (int worker = 0; worker < std::ssize(held_); ++worker) {
      const std::vector<size_t> sole = Sole(worker);
      if (!Fits(index, worker, sole)) continue;
      const std::tuple load(sole.size(), held_[worker].size(), budget_.held[worker].total(),
                            worker);
      if (!best || load < *best) best = load;
    }
    if (!best) return false;
    const int worker = std::get<int>(*best);
    for (const size_t other : std::vector(held_[worker])) {
      if (holders_[other].size() > 1 && !Fits(index, worker, held_[worker])) Remove(other, worker);
    }
    Add(index, worker);
    return true;
  }

  // Of the partitions that fit on the worker by themselves, one with the fewest workers, and among
  // those the one whose worker is the most crowded. Every partition has a worker by now.
  std::optional<size_t> Neediest(int worker) const {
    const auto plenty = [&](size_t index) {
      return std::pair(holders_[index].size(), -std::ssize(Sole(holders_[index].front())));
    };
    std::optional<size_t> best;
    for (size_t index = 0; index < holders_.size(); ++index) {
      if (Fits(index, worker, {}) && (!best || plenty(index) < plenty(*best))) best = index;
    }
    return best;
  }

  std::span<const PlannedPartition> partitions_;
  std::span<const std::string> backends_;
  const MemoryBudget& budget_;
  // The workers of each partition, and the partitions of each worker.
  std::vector<std::vector<int>>& holders_;
  std::vector<std::vector<size_t>> held_;
};

}  // namespace

std::optional<std::vector<std::vector<int>>> Rebalance(std::span<const PlannedPartition> partitions,
                                                       std::span<const std::string> worker_backends,
                                                       const MemoryBudget& budget,
                                                       std::vector<std::vector<int>> placement,
                                                       bool settled) {
  const std::vector<std::vector<int>> before = placement;
  Rebalancer rebalancer(partitions, worker_backends, budget, placement);
  if (settled) rebalancer.Uncrowd();
  if (!rebalancer.HouseOrphans()) return std::nullopt;
  rebalancer.FillEmptyWorkers();
  if (settled && placement == before) rebalancer.EvenOut();
  for (std::vector<int>& workers : placement) std::ranges::sort(workers);
  return placement;
}

}  // namespace sennit
