#include "scheduler/partition/balance.h"

#include <algorithm>
#include <limits>

namespace sennit {

std::vector<size_t> BalancedStarts(const std::vector<BalanceItem>& items, size_t count,
                                   std::span<const size_t> rooms) {
  constexpr double kImpossible = std::numeric_limits<double>::infinity();
  const size_t size = items.size();
  const auto cut_cost = [&](size_t gap) {
    return gap == 0 || gap == size ? 0 : items[gap].cut_cost;
  };

  // After round `run`, `worst[end]` is the least that the costliest run can be when runs 0 to `run`
  // cover the items before `end`, and `starts[run][end]` is where the last of them then begins.
  std::vector<double> worst(size + 1, kImpossible);
  worst[0] = 0;
  std::vector<std::vector<size_t>> starts(count, std::vector<size_t>(size + 1));
  for (size_t run = 0; run < count; ++run) {
    std::vector<double> next(size + 1, kImpossible);
    for (size_t end = run + 1 == count ? size : run + 1; end <= size; ++end) {
      double cost = cut_cost(end);
      MemoryNeed memory;
      for (size_t start = end; start-- > run && cost < next[end];) {
        if (!rooms.empty()) {
          memory = memory + items[start].memory;
          if (memory.total() > rooms[run]) break;
        }
        cost += items[start].cost;
        const double candidate = std::max(worst[start], cost + cut_cost(start));
        if (candidate < next[end]) {
          next[end] = candidate;
          starts[run][end] = start;
        }
        if (items[start].must_cut) break;
      }
    }
    worst = std::move(next);
  }

  if (worst[size] == kImpossible) return {};
  std::vector<size_t> result(count);
  size_t end = size;
  for (size_t run = count; run-- > 0;) end = result[run] = starts[run][end];
  return result;
}

}  // namespace sennit
