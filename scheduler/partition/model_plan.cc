#include "scheduler/partition/model_plan.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace sennit {
namespace {

// The most that each of `count` partitions may take, when they are dealt out to the workers with
// the most room.
std::vector<size_t> ShareOutRoom(const MemoryBudget& budget, size_t count) {
  std::vector<size_t> free;
  for (size_t worker = 0; worker < budget.held.size(); ++worker)
    free.push_back(budget.Free(worker));
  std::sort(free.begin(), free.end(), std::greater());
  std::vector<size_t> rooms;
  for (size_t i = 0; i < count; ++i) {
    const size_t worker = i % free.size();
    const size_t sharers = (count - worker + free.size() - 1) / free.size();
    rooms.push_back(free[worker] / sharers);
  }
  return rooms;
}

absl::Status DescribeShortage(const PlanRequest& request, const MemoryBudget& budget) {
  const auto [least, limit] = std::ranges::minmax(budget.limits);
  std::vector<int32_t> nodes;
  size_t workers_needed = 1;
  MemoryNeed filling;
  for (int32_t node = 0; node < std::ssize(request.graph.nodes); ++node) {
    nodes.push_back(node);
    const MemoryNeed need = EstimateMemory(request.graph, request.cost, {&node, 1});
    if (need.total() > limit) {
      return Error(absl::StatusCode::kResourceExhausted,
                   "%s needs %s and cannot be cut; a worker's memory is limited to %s",
                   Describe(request.graph.nodes[node]), FormatBytes(need.total()),
                   FormatBytes(limit));
    }
    filling = filling + need;
    if (filling.total() <= limit) continue;
    ++workers_needed;
    filling = need;
  }
  size_t free = 0;
  for (size_t worker = 0; worker < budget.held.size(); ++worker) free += budget.Free(worker);
  return Error(
      absl::StatusCode::kResourceExhausted,
      "the model needs %s, which takes %d empty worker(s) of %s; the server has %d%s, with "
      "%s free in all%s",
      FormatBytes(EstimateMemory(request.graph, request.cost, nodes).total()), workers_needed,
      FormatBytes(limit), budget.held.size(), least < limit ? " (some smaller)" : "",
      FormatBytes(free),
      request.max_partitions > 0
          ? absl::StrFormat(", and allows %d partition(s)", request.max_partitions)
          : "");
}

// The numbers of partitions to try, best first, once the usual cuts have not fitted.
std::vector<int> CountsToTry(const PlanRequest& request, int usual, int workers) {
  if (request.max_partitions > workers) return {request.max_partitions, workers};
  if (request.max_partitions > 0) return {request.max_partitions};
  std::vector<int> counts;
  for (int added = 1; added < workers; ++added) counts.push_back(usual + added);
  return counts;
}

// The part of the budget that belongs to the workers of the largest partition's backend.
MemoryBudget BudgetOfLargest(std::span<const PlannedPartition> partitions,
                             std::span<const std::string> worker_backends,
                             const MemoryBudget& budget) {
  const auto largest = std::ranges::max_element(
      partitions, {}, [](const PlannedPartition& planned) { return planned.memory.total(); });
  MemoryBudget part;
  for (size_t worker = 0; worker < worker_backends.size(); ++worker) {
    if (worker_backends[worker] != largest->backend) continue;
    part.limits.push_back(budget.limits[worker]);
    part.held.push_back(budget.held[worker]);
  }
  return part;
}

}  // namespace

absl::StatusOr<ModelPlan> PlanModel(const PlanRequest& request, const MemoryBudget& budget) {
  SENNIT_ASSIGN_OR_RETURN(
      std::vector<PlannedPartition> usual,
      PartitionGraph(request.graph, request.cost, request.backends, request.max_partitions));
  if (!budget.limited()) {
    auto placement = PlacePartitions(usual, request.worker_backends, request.rotation);
    return ModelPlan{std::move(usual), std::move(placement)};
  }
  if (auto placement = PlaceWithinBudget(usual, request.worker_backends, budget)) {
    return ModelPlan{std::move(usual), *std::move(placement)};
  }
  const MemoryBudget scarce = BudgetOfLargest(usual, request.worker_backends, budget);
  for (const int count : CountsToTry(request, std::ssize(usual), std::ssize(scarce.limits))) {
    auto cut = PartitionGraph(request.graph, request.cost, request.backends, count,
                              ShareOutRoom(scarce, count));
    if (!cut.ok() || UsesDevice(*cut) != UsesDevice(usual)) continue;
    if (auto placement = PlaceWithinBudget(*cut, request.worker_backends, budget)) {
      return ModelPlan{*std::move(cut), *std::move(placement)};
    }
  }
  const absl::Status shortage = DescribeShortage(request, scarce);
  return UsesDevice(usual) ? WithContext(shortage, "too little device memory") : shortage;
}

}  // namespace sennit
