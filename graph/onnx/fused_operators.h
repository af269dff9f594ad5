// The fused float operators that ONNX Runtime's optimisers write, most of them in the domain
// "com.microsoft". Each becomes standard operators, which our own passes fuse again.
#pragma once

#include <span>

#include "graph/onnx/old_node.h"

namespace sennit::onnx {

std::span<const Upgrade> FusedOperatorUpgrades();

}  // namespace sennit::onnx
