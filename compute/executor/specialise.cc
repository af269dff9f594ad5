#include "compute/executor/specialise.h"

#include <algorithm>
#include <functional>

#include "compute/memory/blob_planner.h"
#include "compute/memory/storage_map.h"
#include "compute/reference/reference_backend.h"
#include "graph/ops/axes.h"
#include "graph/ops/movement.h"

namespace sennit {
namespace {

using Slot = Segment::Slot;

size_t ByteCount(const TensorInfo& info) {
  return Product(*info.dims).number() * ElementSize(info.type);
}

// Whether the pieces of a tensor along `axis` lie one after another in memory.
bool PiecesAreContiguous(const TensorInfo& whole, int64_t axis) {
  const std::span<const Dim> dims = *whole.dims;
  return Product(dims.first(ops::AxisIndex(axis, dims.size()))) == 1;
}

// A step that is left for run time, or that memory sharing may yet make unnecessary.
struct LiveStep {
  const Segment::Step* source;
  std::unique_ptr<CompiledNode> kernel;
  double flops = 0;
  StorageMap::Id scratch = Segment::kOmitted;
};

class Specialiser {
 public:
  Specialiser(const Graph& graph, const Segment& segment, std::span<const TensorInfo> inputs,
              ModelContext& model)
      : graph_(graph),
        segment_(segment),
        model_(model),
        budget_(model.limits),
        rules_(model.backend->memory_rules()),
        infos_(segment.values.size()),
        inferred_(segment.steps.size()) {
    for (Slot slot = 1; slot < infos_.size(); ++slot)
      infos_[slot] = &graph.info(segment.values[slot]);
    for (size_t i = 0; i < inputs.size(); ++i) infos_[segment.inputs[i].slot] = &inputs[i];
  }

  absl::StatusOr<Plan> Run() && {
    for (size_t i = 0; i < segment_.steps.size(); ++i) {
      const Segment::Step& step = segment_.steps[i];
      if (const absl::Status status = Resolve(step, inferred_[i]); !status.ok()) {
        return WithContext(status, Describe(*step.node));
      }
    }
    TrackLifetimes();
    for (LiveStep& step : live_steps_) ShareMemory(step);
    Plan plan = Assemble();
    SENNIT_ASSIGN_OR_RETURN(plan.runner, model_.backend->CreateRunner(plan, model_.weights));
    return plan;
  }

 private:
  // Infers the step's outputs, and either computes them now or picks a kernel.
  absl::Status Resolve(const Segment::Step& step, std::vector<TensorInfo>& outputs) {
    const Node& node = *step.node;
    absl::InlinedVector<const TensorInfo*, 8> inputs;
    for (const Slot slot : step.inputs) inputs.push_back(infos_[slot]);
    SENNIT_ASSIGN_OR_RETURN(outputs,
                            InferOutputs(*node.schema, *node.op, inputs, step.outputs.size()));
    SENNIT_RETURN_IF_ERROR(CheckNumericShapes(outputs));
    for (size_t i = 0; i < outputs.size(); ++i) infos_[step.outputs[i]] = &outputs[i];

    if (outputs.size() == 1) outputs[0].constant = outputs[0].CarriedTensor();
    if (outputs[0].constant) return absl::OkStatus();
    if (step.is_shape_arithmetic) return Fold(node, inputs, outputs);

    LiveStep& live = live_steps_.emplace_back(LiveStep{&step});
    const auto is_empty = [](const TensorInfo& output) { return ByteCount(output) == 0; };
    if (node.schema->kind == OperatorKind::kCompute && !std::ranges::all_of(outputs, is_empty)) {
      // Before a kernel makes tables for a shape that no run may have.
      SENNIT_RETURN_IF_ERROR(budget_.CheckRoom(ByteCount(outputs[0])));
      live.flops = node.op->Flops(ShapeContext(inputs, outputs));
      SENNIT_ASSIGN_OR_RETURN(
          live.kernel,
          model_.backend->Compile({graph_, node, inputs, outputs, model_.weights, model_.options}));
    }
    return absl::OkStatus();
  }

  absl::Status Fold(const Node& node, std::span<const TensorInfo* const> inputs,
                    std::vector<TensorInfo>& outputs) {
    std::vector<Tensor> operands;
    for (const TensorInfo* input : inputs) {
      operands.push_back(input != nullptr ? input->constant : Tensor());
    }
    SENNIT_ASSIGN_OR_RETURN(
        const std::vector<Tensor> results,
        reference::Evaluate(node, operands, std::bind_front(&RunBudget::Allocate, &budget_)));
    std::ranges::transform(results, outputs.begin(), TensorInfo::Constant);
    return absl::OkStatus();
  }

  // Adds the slots to `storage_`, so that a slot is also a storage id, and then kernels' scratch.
  void TrackLifetimes() {
    std::vector<Lifetime> lifetimes(infos_.size());
    std::vector<bool> computed(infos_.size());
    for (size_t time = 0; time < live_steps_.size(); ++time) {
      for (const Slot slot : live_steps_[time].source->inputs) lifetimes[slot].last = time;
      for (const Slot slot : live_steps_[time].source->outputs) {
        lifetimes[slot] = {.size = ByteCount(*infos_[slot]), .first = time, .last = time};
        computed[slot] = true;
      }
    }
    for (const Segment::Output& output : segment_.outputs) {
      lifetimes[output.slot].last = live_steps_.size();
    }
    for (Slot slot = 0; slot < infos_.size(); ++slot)
      storage_.Add(lifetimes[slot], !computed[slot]);
    for (size_t time = 0; time < live_steps_.size(); ++time) {
      LiveStep& step = live_steps_[time];
      const size_t size = step.kernel ? step.kernel->traits().scratch_bytes : 0;
      if (size > 0) step.scratch = storage_.Add({size, time, time}, false);
    }
  }

  void ShareMemory(LiveStep& step) {
    const Segment::Step& source = *step.source;
    if (source.node->schema->kind == OperatorKind::kView) {
      storage_.MakeView(source.outputs[0], source.inputs[0], 0);
    } else if (TrySubTensors(source)) {
      step.kernel.reset();
    } else if (step.kernel) {
      storage_.TryInPlace(source.outputs[0], source.inputs, step.kernel->traits().in_place_inputs);
    }
  }

  // Whether each of `pieces` may be a view, if they lie one after another.
  bool StartAligned(std::span<const Slot> pieces) const {
    return std::ranges::all_of(pieces.first(pieces.size() - 1), [&](Slot piece) {
      return ByteCount(*infos_[piece]) % rules_.view_alignment == 0;
    });
  }

  // Makes the pieces of a Split or Concat parts of the whole. A segment has one backend, and what
  // comes from another is an input, which never moves.
  bool TrySubTensors(const Segment::Step& step) {
    if (const auto* concat = step.node->as<ops::Concat>()) {
      return PiecesAreContiguous(*infos_[step.outputs[0]], concat->axis) &&
             StartAligned(step.inputs) && storage_.TryAssemble(step.outputs[0], step.inputs);
    }
    const auto* split = step.node->as<ops::Split>();
    if (split == nullptr || !PiecesAreContiguous(*infos_[step.inputs[0]], split->axis) ||
        !StartAligned(step.outputs)) {
      return false;
    }
    size_t offset = 0;
    for (const Slot piece : step.outputs) {
      storage_.MakeView(piece, step.inputs[0], offset);
      offset += ByteCount(*infos_[piece]);
    }
    return true;
  }

  // Gives every root its address: an input, an output, a constant or a place in the arena.
  void PlaceRoots(Plan& plan) {
    roots_.resize(storage_.size());
    size_t base = Plan::kFirstInputBase;
    for (const Segment::Input& input : segment_.inputs) roots_[input.slot].base = base++;
    for (const Segment::Output& output : segment_.outputs) {
      Plan::Address& root = roots_[storage_.place(output.slot).root];
      if (storage_.OwnsRoot(output.slot) && root.base == 0) root.base = base;
      ++base;
    }
    plan.first_constant_base = base;

    std::vector<StorageMap::Id> in_arena;
    std::vector<Lifetime> blocks;
    for (StorageMap::Id id = 0; id < storage_.size(); ++id) {
      if (roots_[id].base != 0 || storage_.place(id).root != id || !storage_.OwnsRoot(id)) continue;
      in_arena.push_back(id);
      blocks.push_back(storage_.lifetime(id));
    }
    ArenaLayout layout = PlanArena(std::move(blocks), rules_);
    for (size_t i = 0; i < in_arena.size(); ++i) {
      roots_[in_arena[i]] = {Plan::kArenaBase, layout.offsets[i]};
    }
    plan.arena_bytes = layout.size;
    plan.blob_starts = std::move(layout.blob_starts);
    plan.peak_live_bytes = layout.peak_live_bytes;
  }

  Plan::Address AddressOf(StorageMap::Id id, Plan& plan) {
    if (id == Segment::kOmitted) return {};
    const auto [root, offset] = storage_.place(id);
    if (roots_[root].base == 0) {
      roots_[root].base = plan.first_constant_base + plan.constants.size();
      plan.constants.push_back(infos_[root]->constant);
    }
    const size_t size = id < infos_.size() ? ByteCount(*infos_[id]) : storage_.lifetime(id).size;
    return {roots_[root].base, roots_[root].offset + offset, size};
  }

  Plan Assemble() {
    Plan plan{.graph = &graph_};
    PlaceRoots(plan);
    plan.steps.reserve(live_steps_.size());
    for (LiveStep& live : live_steps_) {
      if (!live.kernel) continue;
      plan.thread_scratch_bytes =
          std::max(plan.thread_scratch_bytes, AlignUp(live.kernel->traits().thread_scratch_bytes));
      Plan::Step step{.node = live.source->node,
                      .kernel = std::move(live.kernel),
                      .flops = live.flops,
                      .scratch = AddressOf(live.scratch, plan)};
      for (const Slot slot : live.source->inputs) step.inputs.push_back(AddressOf(slot, plan));
      for (const Slot slot : live.source->outputs) step.outputs.push_back(AddressOf(slot, plan));
      plan.steps.push_back(std::move(step));
    }
    for (const Segment::Output& output : segment_.outputs) {
      const TensorInfo& info = *infos_[output.slot];
      plan.outputs.push_back(
          {info.type, *info.shape(), AddressOf(output.slot, plan), output.is_graph_output});
    }
    return plan;
  }

  const Graph& graph_;
  const Segment& segment_;
  ModelContext& model_;
  // Holds what is folded.
  RunBudget budget_;
  const MemoryRules rules_;

  // By slot. They point into the graph, the inputs or `inferred_`, which is by step.
  std::vector<const TensorInfo*> infos_;
  std::vector<std::vector<TensorInfo>> inferred_;
  std::vector<LiveStep> live_steps_;
  StorageMap storage_;
  // By storage id. Base 0 until the root has a place.
  std::vector<Plan::Address> roots_;
};

}  // namespace

absl::StatusOr<Plan> Specialise(const Graph& graph, const Segment& segment,
                                std::span<const TensorInfo> inputs, ModelContext& model) {
  return Specialiser(graph, segment, inputs, model).Run();
}

}  // namespace sennit
