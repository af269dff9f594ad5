// The placed nodes are put in one order in which they can run, with those of a backend together as
// far as possible. Partitions are runs of that order, so they cannot depend on each other in a
// cycle.
#include "scheduler/partition/partitioner.h"

#include <algorithm>
#include <set>

#include "scheduler/partition/balance.h"
#include "scheduler/partition/islands.h"
#include "scheduler/partition/node_roles.h"

namespace sennit {
namespace {

// Passing a float through shared memory counts as one operation, on each side.
constexpr double kFlopsPerCutByte = 0.25;

// A placed node.
struct OrderedNode {
  int32_t node = 0;
  // A position in the table of backends.
  size_t backend = 0;
  // What it reads, traced through copied nodes.
  std::vector<ValueId> reads;
  // It was part of an island that the device gave up.
  bool stranded = false;
};
using NodeOrder = std::vector<OrderedNode>;

std::string_view HintedBackend(Target target) {
  if (target == Target::kAny) return "";
  return target == Target::kCpu ? "cpu" : kDeviceBackend;
}

size_t CountBackendRuns(const NodeOrder& order) {
  size_t runs = 1;
  for (size_t i = 1; i < order.size(); ++i)
    runs += order[i].backend != order[i - 1].backend ? 1 : 0;
  return runs;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const GraphCost& cost, std::span<const BackendSupport> backends,
              std::span<const size_t> rooms)
      : graph_(graph), cost_(cost), backends_(backends), rooms_(rooms), roles_(graph, backends) {}

  absl::StatusOr<std::vector<PlannedPartition>> Run(size_t max_partitions) const {
    SENNIT_ASSIGN_OR_RETURN(NodeOrder order, PlacedNodes());
    order = GroupByBackend(std::move(order));
    if (prefers_device() && CountBackendRuns(order) > 1) {
      GiveUpSmallIslands(order);
      order = GroupByBackend(std::move(order));
    }
    if (max_partitions > 0 && CountBackendRuns(order) > max_partitions) {
      SENNIT_RETURN_IF_ERROR(MoveToOneBackend(order, max_partitions));
    }
    if (order.empty()) return Assemble(order, {0});
    const size_t count =
        max_partitions > 0 ? std::min(max_partitions, order.size()) : CountBackendRuns(order);
    const std::vector<size_t> starts = BalancedStarts(Costs(order), count, rooms_);
    if (starts.empty()) return absl::ResourceExhaustedError("no cuts fit the workers' memory");
    return Assemble(order, starts);
  }

 private:
  bool prefers_device() const { return backends_.front().backend == kDeviceBackend; }

  absl::StatusOr<size_t> ChooseBackend(int32_t position) const {
    const Node& node = graph_.nodes[position];
    std::optional<size_t> choice;
    std::string reasons;
    for (size_t index = 0; index < backends_.size(); ++index) {
      const BackendSupport& backend = backends_[index];
      if (!backend.supports(position)) {
        absl::StrAppendFormat(&reasons, "; %s: %s", backend.backend, backend.refusals[position]);
      } else if (!choice || backend.backend == HintedBackend(node.origin.target)) {
        choice = index;
      }
    }
    if (!choice) return Unsupported("no worker can run %s%s", Describe(node), reasons);
    return *choice;
  }

  // In the graph's order, but with each shape query straight after the node whose result it
  // measures: that result then need not outlive its other readers.
  absl::StatusOr<NodeOrder> PlacedNodes() const {
    NodeOrder order;
    for (int32_t node = 0; node < std::ssize(graph_.nodes); ++node) {
      if (roles_.role(node) != NodeRoles::Role::kPlaced) continue;
      SENNIT_ASSIGN_OR_RETURN(const size_t backend, ChooseBackend(node));
      OrderedNode entry{node, backend, roles_.Trace(graph_.nodes[node].inputs).values};
      auto place = order.end();
      if (graph_.nodes[node].schema->kind == OperatorKind::kShapeQuery && entry.reads.size() == 1) {
        const int32_t source = roles_.producer(entry.reads[0]);
        place = std::find_if(order.rbegin(), order.rend(), [&](const OrderedNode& earlier) {
                  return earlier.node == source;
                }).base();
        if (place != order.begin() && backends_[place[-1].backend].supports(node)) {
          entry.backend = place[-1].backend;
        }
      }
      order.insert(place, std::move(entry));
    }
    return order;
  }

  // Takes all that can run on the backend of the first waiting node, and repeats.
  NodeOrder GroupByBackend(NodeOrder waiting) const {
    NodeOrder order;
    std::vector<bool> taken(graph_.nodes.size());
    const auto available = [&](ValueId value) {
      return roles_.producer(value) == NodeRoles::kNoNode || taken[roles_.producer(value)];
    };
    while (!waiting.empty()) {
      const size_t backend = waiting.front().backend;
      NodeOrder later;
      for (OrderedNode& entry : waiting) {
        taken[entry.node] = entry.backend == backend &&
                            std::all_of(entry.reads.begin(), entry.reads.end(), available);
        (taken[entry.node] ? order : later).push_back(std::move(entry));
      }
      waiting = std::move(later);
    }
    return order;
  }

  std::optional<size_t> HostBackendFor(int32_t node) const {
    for (size_t index = 1; index < backends_.size(); ++index) {
      if (backends_[index].supports(node)) return index;
    }
    return std::nullopt;
  }

  // Where shapes depend on data the cost is unknown, but each weight is used at least once.
  double LeastFlops(int32_t node) const {
    const double flops = cost_.node_flops[node];
    return flops > 0 ? flops : static_cast<double>(MemoryOf(node).packed_bytes) / 2;
  }

  void GiveUpSmallIslands(NodeOrder& order) const {
    std::vector<Island> islands;
    std::vector<size_t> starts;
    double host_flops = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      const int32_t node = order[i].node;
      if (order[i].backend != 0) {
        host_flops += LeastFlops(node);
        continue;
      }
      if (i == 0 || order[i - 1].backend != 0) {
        islands.emplace_back();
        starts.push_back(i);
      }
      islands.back().flops += LeastFlops(node);
      if (graph_.nodes[node].origin.target == Target::kOpenCl || !HostBackendFor(node)) {
        islands.back().pinned = true;
      }
    }
    for (const size_t island : IslandsToGiveUp(islands, host_flops)) {
      for (size_t i = starts[island]; i < order.size() && order[i].backend == 0; ++i) {
        order[i].backend = *HostBackendFor(order[i].node);
        order[i].stranded = true;
      }
    }
  }

  // A limit on partitions outranks hints and the order of preference among backends.
  absl::Status MoveToOneBackend(NodeOrder& order, size_t max_partitions) const {
    for (size_t backend = 0; backend < backends_.size(); ++backend) {
      const auto supported = [&](const auto& entry) {
        return backends_[backend].supports(entry.node);
      };
      if (!std::all_of(order.begin(), order.end(), supported)) continue;
      for (OrderedNode& entry : order) entry.backend = backend;
      return absl::OkStatus();
    }
    return Invalid(
        "no backend supports the whole model, which needs %d partitions; the limit is %d",
        CountBackendRuns(order), max_partitions);
  }

  // A weight that several nodes read counts for each of them.
  MemoryNeed MemoryOf(int32_t node) const {
    std::vector<int32_t> nodes = roles_.Trace(graph_.nodes[node].inputs).copied_nodes;
    nodes.push_back(node);
    return EstimateMemory(graph_, cost_, nodes);
  }

  std::vector<BalanceItem> Costs(const NodeOrder& order) const {
    std::vector<size_t> last_reader(graph_.values.size(), 0);
    for (size_t i = 0; i < order.size(); ++i) {
      for (const ValueId value : order[i].reads) last_reader[value] = i;
    }
    std::vector<BalanceItem> items(order.size());
    std::vector<double> bytes_ending(order.size(), 0);
    double live_bytes = 0;
    for (size_t i = 0; i < order.size(); ++i) {
      // Where the cost is unknown, nodes are shared out evenly.
      items[i] = {.cost = std::max(cost_.node_flops[order[i].node], 1.0),
                  .cut_cost = live_bytes * kFlopsPerCutByte,
                  .must_cut = i > 0 && order[i].backend != order[i - 1].backend,
                  .memory = MemoryOf(order[i].node)};
      live_bytes -= bytes_ending[i];
      for (const ValueId value : graph_.nodes[order[i].node].outputs) {
        if (last_reader[value] <= i) continue;
        const auto bytes = static_cast<double>(cost_.value_bytes[value]);
        live_bytes += bytes;
        bytes_ending[last_reader[value]] += bytes;
      }
    }
    return items;
  }

  // `nodes` and all that they need. `wanted` holds what later partitions and the graph's outputs
  // ask for: what is made here is taken out, and what this partition asks for is put in.
  Partition Complete(std::set<int32_t> nodes, bool last, std::set<ValueId>& wanted) const {
    Partition partition;
    std::vector<ValueId> reads;
    for (const int32_t node : nodes) {
      const std::vector<ValueId>& inputs = graph_.nodes[node].inputs;
      reads.insert(reads.end(), inputs.begin(), inputs.end());
    }
    std::erase_if(wanted, [&](ValueId value) {
      const int32_t source = roles_.producer(value);
      const bool placed =
          source != NodeRoles::kNoNode && roles_.role(source) == NodeRoles::Role::kPlaced;
      // The last partition provides the outputs of the graph that no placed node does.
      if (placed ? !nodes.contains(source) : !last) return false;
      partition.outputs.push_back(value);
      reads.push_back(value);
      return true;
    });
    const NodeRoles::Needs needs = roles_.Trace(std::move(reads));
    for (const ValueId value : needs.values) {
      if (nodes.contains(roles_.producer(value))) continue;
      partition.inputs.push_back(value);
      wanted.insert(value);
    }
    nodes.insert(needs.copied_nodes.begin(), needs.copied_nodes.end());
    partition.nodes.assign(nodes.begin(), nodes.end());
    return partition;
  }

  std::string WhyOnHost(const OrderedNode& entry) const {
    if (!backends_.front().supports(entry.node)) return backends_.front().refusals[entry.node];
    if (graph_.nodes[entry.node].origin.target == Target::kCpu) return "a hint asks for the cpu";
    if (entry.stranded) return "too little work to be worth the transfers";
    return graph_.nodes[entry.node].schema->kind == OperatorKind::kShapeQuery
               ? "it measures a tensor that is on the host"
               : "the number of partitions is limited";
  }

  std::vector<HostReason> HostReasons(std::span<const OrderedNode> run) const {
    std::vector<HostReason> reasons;
    for (const OrderedNode& entry : run) {
      if (!prefers_device() || entry.backend == 0) continue;
      std::string reason = WhyOnHost(entry);
      auto found = std::ranges::find(reasons, reason, &HostReason::reason);
      if (found == reasons.end()) found = reasons.insert(found, {std::move(reason)});
      found->nodes.push_back(entry.node);
    }
    return reasons;
  }

  std::string CutReason(const OrderedNode& before, std::span<const OrderedNode> run) const {
    const auto cause = std::ranges::find(run, false, &OrderedNode::stranded);
    const OrderedNode& after = cause != run.end() ? *cause : run.front();
    if (before.backend == after.backend) {
      return rooms_.empty() ? "more partitions were asked for"
                            : "no worker has the memory for the whole model";
    }
    const Node& node = graph_.nodes[after.node];
    const BackendSupport& from = backends_[before.backend];
    const std::string& to = backends_[after.backend].backend;
    if (!from.supports(after.node)) {
      return absl::StrFormat("%s cannot run %s: %s", from.backend, Describe(node),
                             from.refusals[after.node]);
    }
    return HintedBackend(node.origin.target) == to
               ? absl::StrFormat("%s has a hint to run on %s", Describe(node), to)
               : absl::StrFormat("%s is preferred for %s", to, Describe(node));
  }

  std::vector<PlannedPartition> Assemble(const NodeOrder& order,
                                         const std::vector<size_t>& starts) const {
    std::set<ValueId> wanted;
    for (const Port& output : graph_.outputs) wanted.insert(output.value);
    std::vector<PlannedPartition> plan(starts.size());
    size_t end = order.size();
    for (size_t index = plan.size(); index-- > 0; end = starts[index]) {
      const auto run = std::span(order).subspan(starts[index], end - starts[index]);
      std::set<int32_t> nodes;
      for (const OrderedNode& entry : run) nodes.insert(entry.node);
      plan[index].host_reasons = HostReasons(run);
      plan[index].backend = backends_[order.empty() ? 0 : order[starts[index]].backend].backend;
      plan[index].partition = Complete(std::move(nodes), index + 1 == plan.size(), wanted);
      plan[index].memory = EstimateMemory(graph_, cost_, plan[index].partition.nodes);
      if (index == 0) continue;
      plan[index].cut_reason = CutReason(order[starts[index] - 1], run);
    }
    return plan;
  }

  const Graph& graph_;
  const GraphCost& cost_;
  std::span<const BackendSupport> backends_;
  std::span<const size_t> rooms_;
  NodeRoles roles_;
};

}  // namespace

bool UsesDevice(std::span<const PlannedPartition> partitions) {
  return std::ranges::count(partitions, kDeviceBackend, &PlannedPartition::backend) > 0;
}

absl::StatusOr<std::vector<PlannedPartition>> PartitionGraph(
    const Graph& graph, const GraphCost& cost, std::span<const BackendSupport> backends,
    int max_partitions, std::span<const size_t> rooms) {
  if (max_partitions < 0) {
    return Invalid("the number of partitions is %d; it cannot be negative", max_partitions);
  }
  return Partitioner(graph, cost, backends, rooms).Run(max_partitions);
}

}  // namespace sennit
