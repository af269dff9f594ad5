#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/pixel/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::pixel {

consteval PixelMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::pixel
