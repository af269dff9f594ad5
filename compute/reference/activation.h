// The end of a fused node.
#pragma once

#include <vector>

#include "compute/reference/implementation.h"
#include "graph/ops/activation.h"

namespace sennit::reference {

// Stores activation(sums + residual) in output 0. The residual is an optional input of the call.
void StoreActivated(std::vector<double> sums, const ops::Activation& activation, const Call& call,
                    size_t residual_input);

}  // namespace sennit::reference
