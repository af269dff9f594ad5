#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/colour/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::colour {

consteval ColourMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::colour
