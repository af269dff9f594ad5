// The one use of sequences that needs no sequence type: PyTorch writes `split`, `chunk` and
// `unbind` as a SplitToSequence whose pieces are taken by SequenceAt.
#pragma once

#include <span>

#include "graph/onnx/old_node.h"
#include "proto/onnx.pb.h"

namespace sennit::onnx {

// Gives each SequenceAt the operands and attributes of the SplitToSequence that it reads, and
// removes that unless something else reads it too. Enters subgraphs.
void BypassSequences(GraphProto& graph);

// Makes such a SequenceAt a Gather or a Slice of the tensor that was to be split.
std::span<const Upgrade> SequenceUpgrades();

}  // namespace sennit::onnx
