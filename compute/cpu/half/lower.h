// Chooses the convolutions that multiply in 16 bits, and the tensors that stay 16-bit between them.
#pragma once

#include "compute/cpu/half/microkernels.h"
#include "graph/core/graph.h"

namespace sennit::cpu {

// A channels-last convolution whose input, residual and output are each float32 or 16-bit.
inline constexpr std::string_view kHalfConv = "cpu.HalfConv";

// Runs last: no other rule expects these nodes or their types. A null `half` changes nothing.
void LowerToHalf(Graph& graph, const HalfArithmetic* half);

}  // namespace sennit::cpu
