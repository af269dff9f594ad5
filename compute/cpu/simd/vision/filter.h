#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/filter/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::filter {

consteval FilterMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::filter
