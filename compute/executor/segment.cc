#include "compute/executor/segment.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "absl/container/flat_hash_map.h"

namespace sennit {
namespace {

constexpr size_t kNoSegment = std::numeric_limits<size_t>::max();

struct ValueFacts {
  // The segment whose steps compute it. None for inputs, constants and the outputs of tails.
  size_t segment = kNoSegment;
  size_t last_reader = kNoSegment;
  // A tail, a later segment or the caller reads it.
  bool escapes = false;
  bool is_graph_output = false;
  // It follows from constants and the shapes of tensors, with no data.
  bool from_shapes = false;
};

class Splitter {
 public:
  explicit Splitter(const Graph& graph) : graph_(graph), facts_(graph.values.size()) {}

  std::vector<Segment> Split() && {
    for (const Node& node : graph_.nodes) {
      if (node.schema->kind == OperatorKind::kDataDependent) {
        AddTail(node);
        continue;
      }
      if (WaitsForData(node)) StartSegment();
      AddStep(node);
    }
    for (const Port& output : graph_.outputs) {
      facts_[output.value].escapes = facts_[output.value].is_graph_output = true;
    }
    for (Segment& segment : segments_) {
      MarkShapeArithmetic(segment);
      ListOutputs(segment);
    }
    ListExpiring();
    return std::move(segments_);
  }

 private:
  size_t current() const { return segments_.size() - 1; }

  bool FromShapes(ValueId value) const {
    return value == kNoValue || facts_[value].from_shapes || graph_.info(value).constant;
  }

  bool WaitsForData(const Node& node) const {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (node.schema->input(i).decides_shape && !FromShapes(input) &&
          facts_[input].segment == current()) {
        return true;
      }
    }
    return false;
  }

  void StartSegment() {
    segments_.emplace_back();
    slots_.clear();
  }

  void AddTail(const Node& node) {
    segments_.back().tail = &node;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue) continue;
      facts_[input].escapes = true;
      facts_[input].last_reader = current();
    }
    StartSegment();
  }

  void AddStep(const Node& node) {
    Segment::Step step{.node = &node};
    for (const ValueId input : node.inputs) step.inputs.push_back(Read(input));
    const bool from_shapes =
        node.schema->kind == OperatorKind::kShapeQuery ||
        std::ranges::all_of(node.inputs, [&](ValueId input) { return FromShapes(input); });
    for (const ValueId output : node.outputs) {
      facts_[output] = {.segment = current(), .from_shapes = from_shapes};
      step.outputs.push_back(NewSlot(output));
    }
    segments_.back().steps.push_back(std::move(step));
  }

  Segment::Slot NewSlot(ValueId value) {
    std::vector<ValueId>& values = segments_.back().values;
    values.push_back(value);
    return slots_[value] = values.size() - 1;
  }

  Segment::Slot Read(ValueId value) {
    if (value == kNoValue) return Segment::kOmitted;
    facts_[value].last_reader = current();
    if (const auto found = slots_.find(value); found != slots_.end()) return found->second;
    const Segment::Slot slot = NewSlot(value);
    if (!graph_.info(value).constant) {
      facts_[value].escapes = true;
      segments_.back().inputs.push_back({slot});
    }
    return slot;
  }

  // Walks back from every input that decides a shape. The walk ends at shape queries, constants and
  // the segment's inputs, since `WaitsForData` let nothing else in.
  static void MarkShapeArithmetic(Segment& segment) {
    std::vector<bool> needed(segment.values.size());
    for (Segment::Step& step : std::views::reverse(segment.steps)) {
      const OperatorSchema& schema = *step.node->schema;
      if (schema.kind == OperatorKind::kShapeQuery) continue;
      step.is_shape_arithmetic =
          std::ranges::any_of(step.outputs, [&](Segment::Slot slot) { return needed[slot]; });
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (step.is_shape_arithmetic || schema.input(i).decides_shape) {
          needed[step.inputs[i]] = true;
        }
      }
    }
    for (Segment::Input& input : segment.inputs) input.decides_shape = needed[input.slot];
  }

  void ListOutputs(Segment& segment) const {
    for (const Segment::Step& step : segment.steps) {
      for (const Segment::Slot slot : step.outputs) {
        const ValueFacts& facts = facts_[segment.values[slot]];
        if (facts.escapes) segment.outputs.push_back({slot, facts.is_graph_output});
      }
    }
  }

  void ListExpiring() {
    for (size_t value = 0; value < facts_.size(); ++value) {
      const ValueFacts& facts = facts_[value];
      if (facts.escapes && !facts.is_graph_output) {
        segments_[facts.last_reader].expiring.push_back(static_cast<ValueId>(value));
      }
    }
  }

  const Graph& graph_;
  std::vector<ValueFacts> facts_;
  std::vector<Segment> segments_ = std::vector<Segment>(1);
  // Of the current segment.
  absl::flat_hash_map<ValueId, Segment::Slot> slots_;
};

}  // namespace

std::vector<Segment> SplitIntoSegments(const Graph& graph) { return Splitter(graph).Split(); }

}  // namespace sennit
