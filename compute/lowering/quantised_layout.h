// What the channels-last lowering needs to know of quantised operators.
#pragma once

#include <string_view>
#include <vector>

#include "graph/core/graph.h"

namespace sennit {

inline constexpr std::string_view kChannelsLastIntegerConv = "lowered.QuantisedConv";
inline constexpr std::string_view kChannelsLastBytePool = "lowered.BytePool";

// For an `ops::QuantisedConv`. Null unless its scales, if any, are FP32.
const OperatorSchema* ChannelsLastIntegerConvSchema(const Graph& graph, const Node& node);
const OperatorSchema& ChannelsLastBytePoolSchema();

// The inputs that are laid out like output 0, if `node` is a quantised operator that works in any
// layout; else none.
std::vector<size_t> QuantisedImageInputs(const Graph& graph, const Node& node);

}  // namespace sennit
