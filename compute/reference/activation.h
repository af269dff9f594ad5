// Element-wise functions inside other operators.
#pragma once

#include <vector>

#include "compute/reference/implementation.h"
#include "graph/ops/activation.h"
#include "graph/ops/elementwise.h"

namespace sennit::reference {

double ApplyUnary(ops::Unary::Function function, double x, double alpha = 0, double beta = 0);
double Activate(const ops::Activation& activation, double x);

// Stores activation(sums + residual) in output 0. The residual is an optional input of the call.
void StoreActivated(std::vector<double> sums, const ops::Activation& activation, const Call& call,
                    size_t residual_input);

}  // namespace sennit::reference
