// What each operator does to the batch axis.
#pragma once

#include <initializer_list>
#include <map>
#include <string_view>

#include "graph/batching/step.h"

namespace sennit::batching {

// Says how the node's outputs depend on the batch, or returns false if it cannot. At least one
// input is not shared.
using Rule = bool (*)(Step& step);

// By schema name.
struct RuleTable : std::map<std::string_view, Rule> {
  void Add(std::initializer_list<std::string_view> names, Rule rule) {
    for (const std::string_view name : names) emplace(name, rule);
  }
};

struct Rules {
  // For a node whose inputs all have rows or are shared.
  RuleTable on_rows;
  // For a node with an input that holds the batch size.
  RuleTable on_sizes;
};

void AddElementwiseRules(Rules& rules);
void AddLayerRules(Rules& rules);
void AddMovementRules(Rules& rules);
void AddSizeRules(Rules& rules);

// For an operator that passes on the elements of input 0, which holds the batch size.
bool MoveSizes(Step& step);

}  // namespace sennit::batching
