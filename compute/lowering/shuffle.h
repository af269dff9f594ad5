// Finding channels-last images behind the values of a graph that is being lowered.
#pragma once

#include "graph/passes/rewriter.h"

namespace sennit {

inline bool IsImageRank(size_t rank) { return rank == 3 || rank == 4; }

// The channels-last value that `value` is a Transpose of, or `kNoValue`.
ValueId ChannelsLastSource(const Rewriter& rewriter, ValueId value);

// If `node` ends a run of views, Transposes and Gathers that only reorders or picks the channels of
// such a value, writes that run for the channels-last layout and returns its result. Otherwise
// `kNoValue`.
ValueId ShuffleChannelsLast(Rewriter& rewriter, const Node& node);

}  // namespace sennit
