// The hardware-independent passes.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/core/graph.h"
#include "graph/passes/evaluator.h"

namespace sennit {

// In the order they run.
std::vector<std::string> PassNames();

// Runs every pass but those named in `disabled`, until none finds more to do. An unknown name is
// an error.
absl::Status Optimise(Graph& graph, const Evaluator& evaluator,
                      std::span<const std::string> disabled = {});

}  // namespace sennit
