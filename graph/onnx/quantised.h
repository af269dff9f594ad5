// Rewrites of the QLinear operators, and of the com.microsoft ones that ONNX Runtime's quantiser
// writes.
#pragma once

#include <span>

#include "graph/onnx/old_node.h"

namespace sennit::onnx {

std::span<const Upgrade> QuantisedUpgrades();

}  // namespace sennit::onnx
