// Moves a graph's images into the channels-last layout.
#pragma once

#include "graph/core/graph.h"

namespace sennit {

// Wraps each float convolution and pool of one or two spatial axes in Transposes, and then sinks
// those through the operators that work in any layout, so that neighbouring ones cancel. Transposes
// that move no element become views. The graph's inputs and outputs keep their layout.
absl::Status LowerToChannelsLast(Graph& graph);

}  // namespace sennit
