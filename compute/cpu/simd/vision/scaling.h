#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/scaling/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::scaling {

consteval ScalingMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::scaling
