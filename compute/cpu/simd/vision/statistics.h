#pragma once

#include "compute/cpu/simd/vector.h"
#include "compute/cpu/vision/statistics/microkernels.h"

namespace sennit::cpu::HWY_NAMESPACE::statistics {

consteval StatisticsMicrokernels MakeTable() { return {}; }

}  // namespace sennit::cpu::HWY_NAMESPACE::statistics
