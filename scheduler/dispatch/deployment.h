// A model as the scheduler runs it: its stages, and how tensors flow between them.
#pragma once

#include <span>
#include <vector>

#include "scheduler/partition/partitioner.h"
#include "scheduler/transport/transport.h"

namespace sennit {

// A request keeps its tensors in numbered slots: the model's inputs, then each stage's outputs.
using Slot = size_t;

// A partition, as workers know it.
struct Stage {
  PartitionId id = 0;
  Partition partition;
  std::vector<Slot> input_slots;
  Slot first_output_slot = 0;
};

// One way to cut a model. Immutable once made.
struct Deployment {
  // Ids count up from `first_id`.
  Deployment(std::shared_ptr<const PreparedModel> prepared, const Graph& graph,
             std::span<const PlannedPartition> partitions, PartitionId first_id);

  std::shared_ptr<const PreparedModel> prepared;
  bool uses_device = false;
  std::vector<Stage> stages;
  std::vector<Slot> output_slots;
  // For each slot, how often it appears among stages' inputs and the model's outputs.
  std::vector<int> slot_readers;
};

}  // namespace sennit
