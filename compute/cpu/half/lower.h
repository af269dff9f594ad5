// Chooses the convolutions that multiply in 16 bits, and the tensors that stay 16-bit between them.
#pragma once

#include "compute/cpu/half/microkernels.h"
#include "graph/core/graph.h"

namespace sennit::cpu {

// A channels-last convolution whose input, residual and output are each float32 or 16-bit.
inline constexpr std::string_view kHalfConv = "cpu.HalfConv";

// On large maps, Winograd in float32 beats a plain 16-bit product. Map sizes are not known yet, so
// a `kHalfConv` node whose window would suit it keeps float32 operands.
bool MayUseWinograd(const Graph& graph, const Node& conv, const ExecutionOptions& options);

// Runs last: no other rule expects these nodes or their types.
void LowerToHalf(Graph& graph, const HalfArithmetic& half, const ExecutionOptions& options);

}  // namespace sennit::cpu
