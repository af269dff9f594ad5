// Where a tenant's stages go, and the memory that they take there.
#include <algorithm>

#include "scheduler/fleet/tenant.h"
#include "scheduler/partition/rebalance.h"

namespace sennit {
namespace {

std::vector<std::string> BackendsOf(std::span<const Member> members) {
  std::vector<std::string> backends;
  for (const Member& member : members) backends.push_back(member.backend);
  return backends;
}

bool AreSameCuts(std::span<const PlannedPartition> a, std::span<const PlannedPartition> b) {
  return std::ranges::equal(a, b, [](const PlannedPartition& x, const PlannedPartition& y) {
    return x.backend == y.backend && x.partition.nodes == y.partition.nodes;
  });
}

PartitionInfo DescribePartition(const Graph& graph, const GraphCost& cost,
                                const PlannedPartition& planned) {
  PartitionInfo info{.backend = planned.backend,
                     .weight_bytes = WeightBytes(graph, planned.partition),
                     .memory_bytes = planned.memory.total(),
                     .cut_reason = planned.cut_reason};
  for (const ValueId value : planned.partition.inputs) {
    const bool from_client = std::ranges::count(graph.inputs, value, &Port::value) > 0;
    if (!from_client) info.received_bytes += cost.value_bytes[value];
  }
  for (const int32_t node : planned.partition.nodes) {
    info.nodes.push_back(NodeName(graph.nodes[node]));
    info.flops += cost.node_flops[node];
  }
  for (const HostReason& host : planned.host_reasons) {
    info.host_reasons.push_back({.reason = host.reason});
    for (const int32_t node : host.nodes) {
      info.host_reasons.back().nodes.push_back(NodeName(graph.nodes[node]));
    }
  }
  return info;
}

}  // namespace

std::vector<std::vector<int>> Tenant::PlacementAmong(std::span<const Member> members) const {
  std::vector<std::vector<int>> placement(replicas_.size());
  for (size_t stage = 0; stage < replicas_.size(); ++stage) {
    for (int position = 0; position < std::ssize(members); ++position) {
      const auto there = [&](const Replica& replica) {
        return replica.member.term == members[position].term;
      };
      if (std::ranges::any_of(replicas_[stage], there)) placement[stage].push_back(position);
    }
  }
  return placement;
}

// Keeps the cuts. False if they do not suit these workers.
bool Tenant::Adjust(std::span<const Member> members, const Surroundings& around) {
  const auto placement = Rebalance(plan_, BackendsOf(members), Budget(members, around, true),
                                   PlacementAmong(members), settled());
  if (placement) Apply(*placement, members);
  return placement.has_value();
}

// Plans afresh. If there is no room, other models give up replicas that they can do without.
absl::Status Tenant::Cut(std::span<const Member> members, std::span<const BackendSupport> support,
                         const Surroundings& around) {
  std::optional<Graph> graph = std::exchange(graph_, std::nullopt);
  if (!graph) {
    SENNIT_ASSIGN_OR_RETURN(graph, prepared_->Import());
  }
  const std::vector<std::string> backends = BackendsOf(members);
  backends_considered_ = {backends.begin(), backends.end()};
  const PlanRequest request{*graph, cost_, support, backends, options_.partitions, serial_};
  absl::StatusOr<ModelPlan> plan = PlanModel(request, Budget(members, around, true));
  const bool crowded = absl::IsResourceExhausted(plan.status());
  if (crowded) plan = PlanModel(request, Budget(members, around, false));
  if (!plan.ok()) return plan.status();

  if (!AreSameCuts(plan->partitions, plan_)) {
    Adopt(std::move(plan->partitions), *graph, around);
  } else if (whole()) {
    return absl::OkStatus();
  }
  if (crowded) {
    for (std::vector<int>& workers : plan->placement) workers.resize(1);
    for (int position = 0; position < std::ssize(members); ++position) {
      MemoryNeed need;
      for (size_t stage = 0; stage < plan_.size(); ++stage) {
        if (plan->placement[stage].front() == position) need = need + plan_[stage].memory;
      }
      if (Budget(members.subspan(position, 1), around, true).Fits(0, need)) continue;
      EvictSparesFrom(members[position], around);
    }
  }
  Apply(plan->placement, members);
  return absl::OkStatus();
}

void Tenant::Adopt(std::vector<PlannedPartition> plan, const Graph& graph,
                   const Surroundings& around) {
  DropReplicas([](size_t /*stage*/, const Replica& /*replica*/) { return true; });
  ExplainLackOfDevice(plan, around);
  plan_ = std::move(plan);
  replicas_.assign(plan_.size(), {});
  std::vector<PartitionInfo> infos;
  for (PlannedPartition& planned : plan_) {
    planned.partition.execution = options_.execution;
    planned.partition.limits = options_.limits;
    infos.push_back(DescribePartition(graph, cost_, planned));
  }
  deployment_ = std::make_shared<Deployment>(prepared_, graph, plan_, around.next_stage_id);
  around.next_stage_id += plan_.size();
  around.dispatcher.SetDeployment(queued_, deployment_);
  const std::lock_guard lock(published_mutex_);
  published_ = std::move(infos);
}

// Workers take calls in order, so memory is free before the next stage reaches them. A worker that
// is not among `members` keeps what it has.
void Tenant::Apply(const std::vector<std::vector<int>>& placement,
                   std::span<const Member> members) {
  const std::vector<std::vector<int>> before = PlacementAmong(members);
  DropReplicas([&](size_t stage, const Replica& replica) {
    const auto found = std::ranges::find(members, replica.member.term, &Member::term);
    return found != members.end() &&
           std::ranges::count(placement[stage], found - members.begin()) == 0;
  });
  for (size_t stage = 0; stage < placement.size(); ++stage) {
    for (const int position : placement[stage]) {
      if (std::ranges::count(before[stage], position) > 0) continue;
      const Member& member = members[position];
      replicas_[stage].push_back({member, member.supervisor->Host(deployment_, stage)});
    }
  }
}

MemoryBudget Tenant::Budget(std::span<const Member> members, const Surroundings& around,
                            bool spares) const {
  MemoryBudget budget;
  for (const Member& member : members) {
    const bool limited = member.memory_bytes > 0;
    budget.limits.push_back(limited ? member.memory_bytes : MemoryBudget::kUnlimited);
    MemoryNeed& held = budget.held.emplace_back();
    for (const std::shared_ptr<Tenant>& other : around.tenants) {
      if (limited && other.get() != this) held = held + other->HeldOn(member.term, spares);
    }
  }
  return budget;
}

MemoryNeed Tenant::HeldOn(uint64_t term, bool spares) const {
  MemoryNeed held;
  for (size_t stage = 0; stage < replicas_.size(); ++stage) {
    for (const Replica& replica : replicas_[stage]) {
      if (replica.member.term == term) held = held + plan_[stage].memory;
      if (!spares) break;
    }
  }
  return held;
}

void Tenant::EvictSparesFrom(const Member& member, const Surroundings& around) {
  for (const std::shared_ptr<Tenant>& other : around.tenants) {
    if (other.get() == this) continue;
    other->DropReplicas([&](size_t stage, const Replica& replica) {
      return replica.member.term == member.term &&
             other->replicas_[stage].front().member.term != member.term;
    });
    other->Publish();
  }
}

void Tenant::DropReplicas(absl::FunctionRef<bool(size_t stage, const Replica& replica)> unwanted) {
  for (size_t stage = 0; stage < replicas_.size(); ++stage) {
    std::vector<Replica> kept;
    for (const Replica& replica : replicas_[stage]) {
      if (unwanted(stage, replica)) {
        replica.member.supervisor->Drop(deployment_->stages[stage].id);
      } else {
        kept.push_back(replica);
      }
    }
    replicas_[stage] = std::move(kept);
  }
}

void Tenant::Publish() {
  const std::lock_guard lock(published_mutex_);
  for (size_t stage = 0; stage < replicas_.size(); ++stage) {
    PartitionInfo& info = published_[stage];
    info.workers.clear();
    for (const Replica& replica : replicas_[stage]) {
      if (replica.loaded) info.workers.push_back(replica.member.id);
    }
    std::ranges::sort(info.workers);
  }
}

}  // namespace sennit
