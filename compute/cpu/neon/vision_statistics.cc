#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/simd/vision/statistics.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const StatisticsMicrokernels kStatisticsMicrokernels = statistics::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
