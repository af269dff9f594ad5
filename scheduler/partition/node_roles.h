// Which nodes of a graph have to be given a partition, and which follow from those.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/partition/partitioner.h"

namespace sennit {

class NodeRoles {
 public:
  enum class Role : uint8_t {
    // No output depends on it.
    kDead,
    // Runs in exactly one partition.
    kPlaced,
    // Arithmetic on constants or shapes that any backend can do: runs wherever it is needed.
    kCopied,
  };
  static constexpr int32_t kNoNode = -1;

  // What a set of nodes needs in order to run.
  struct Needs {
    std::vector<int32_t> copied_nodes;
    // What they and the copied nodes read of the graph's inputs and of placed nodes' outputs.
    std::vector<ValueId> values;
  };

  NodeRoles(const Graph& graph, std::span<const BackendSupport> backends);

  Role role(int32_t node) const { return roles_[node]; }
  // `kNoNode` for an input of the graph, a constant or `kNoValue`.
  int32_t producer(ValueId value) const { return value == kNoValue ? kNoNode : producers_[value]; }
  // Follows `values` back through copied nodes. Both lists are ascending, without repeats.
  Needs Trace(std::vector<ValueId> values) const;

 private:
  void MarkLive();
  void MarkCopied(std::span<const BackendSupport> backends);

  const Graph& graph_;
  std::vector<int32_t> producers_;
  std::vector<Role> roles_;
};

}  // namespace sennit
