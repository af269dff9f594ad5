#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/feature/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::feature {

consteval FeatureMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::feature
