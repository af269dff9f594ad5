#include "scheduler/dispatch/deployment.h"

namespace sennit {

Deployment::Deployment(std::shared_ptr<const PreparedModel> prepared, const Graph& graph,
                       std::span<const PlannedPartition> partitions, PartitionId first_id)
    : prepared(std::move(prepared)), uses_device(UsesDevice(partitions)) {
  std::vector<Slot> slots(graph.values.size());
  const auto write = [&](ValueId value) {
    slots[value] = slot_readers.size();
    slot_readers.push_back(0);
  };
  const auto read = [&](ValueId value) {
    ++slot_readers[slots[value]];
    return slots[value];
  };

  for (const Port& input : graph.inputs) write(input.value);
  for (size_t index = 0; index < partitions.size(); ++index) {
    Stage stage{.id = first_id + index,
                .partition = partitions[index].partition,
                .first_output_slot = slot_readers.size()};
    for (const ValueId value : stage.partition.inputs) stage.input_slots.push_back(read(value));
    for (const ValueId value : stage.partition.outputs) write(value);
    stages.push_back(std::move(stage));
  }
  for (const Port& output : graph.outputs) output_slots.push_back(read(output.value));
}

}  // namespace sennit
