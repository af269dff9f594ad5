// Cuts a graph into the stretches whose shapes can all be known when the stretch starts.
#pragma once

#include <cstddef>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

// A segment ends before a node whose shape depends on data that the segment computes, and after a
// node whose output shapes are known only by running it. Most graphs are one segment.
//
// A segment numbers the values it touches from 0. Such a number is a slot.
struct Segment {
  using Slot = size_t;
  // Slot 0 stands for every omitted input.
  static constexpr Slot kOmitted = 0;

  struct Step {
    const Node* node;
    std::vector<Slot> inputs;
    std::vector<Slot> outputs;
    // Computed while specialising, because a shape depends on it.
    bool is_shape_arithmetic = false;
  };
  struct Input {
    Slot slot;
    // A shape depends on its elements, which are therefore part of a plan's key.
    bool decides_shape = false;
  };
  struct Output {
    Slot slot;
    bool is_graph_output;
  };

  // By slot.
  std::vector<ValueId> values = {kNoValue};
  std::vector<Step> steps;
  // Graph inputs and earlier results. Constants are not listed.
  std::vector<Input> inputs;
  // What the graph returns, or the tail or a later segment reads.
  std::vector<Output> outputs;
  // The `kDataDependent` node that runs after the steps, outside any plan. May be null.
  const Node* tail = nullptr;
  // Values that nothing reads once the tail has run.
  std::vector<ValueId> expiring;
};

// The segments point into `graph`.
std::vector<Segment> SplitIntoSegments(const Graph& graph);

}  // namespace sennit
