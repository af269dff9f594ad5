#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/warp/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::warp {

consteval WarpMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::warp
