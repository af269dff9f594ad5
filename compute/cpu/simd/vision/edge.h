#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/edge/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::edge {

consteval EdgeMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::edge
