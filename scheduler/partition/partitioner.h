// Decides where a graph is cut.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/cost.h"
#include "scheduler/partition/memory.h"
#include "scheduler/partition/partition.h"

namespace sennit {

// Every other backend computes on the host.
inline constexpr std::string_view kDeviceBackend = "opencl";

// What one kind of worker said of a graph.
struct BackendSupport {
  bool supports(size_t node) const { return refusals[node].empty(); }

  std::string backend;
  // By position in `Graph::nodes`: why the node cannot run there, or empty.
  std::vector<std::string> refusals;
};

// Why some nodes are not on a device.
struct HostReason {
  std::string reason;
  std::vector<int32_t> nodes;
};

struct PlannedPartition {
  std::string backend;
  Partition partition;
  MemoryNeed memory;
  // Why it is not part of the partition before it. Empty for the first.
  std::string cut_reason;
  // Only if a device was preferred. It leaves out the nodes that are copied.
  std::vector<HostReason> host_reasons;
};

bool UsesDevice(std::span<const PlannedPartition> partitions);

// A pure function. Returns at least one partition, each reading only from those before it.
//
// A node goes to the backend that it hints at, if that is among `backends` and supports it, and
// otherwise to the first that does. If that is a device's, see also `IslandsToGiveUp`.
// With `max_partitions` 0 those are the only cuts. Otherwise
// cuts are added up to that number, so as to minimise the costliest partition and its traffic.
// `rooms` is empty, or holds the most memory that each of those may take; RESOURCE_EXHAUSTED if no
// cuts keep to that.
//
// Nodes that no output depends on are left out. Arithmetic on constants and shapes is copied to
// each partition that needs it. Every other node is in exactly one.
absl::StatusOr<std::vector<PlannedPartition>> PartitionGraph(
    const Graph& graph, const GraphCost& cost, std::span<const BackendSupport> backends,
    int max_partitions, std::span<const size_t> rooms = {});

}  // namespace sennit
