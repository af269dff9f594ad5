#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/simd/vision/scaling.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const ScalingMicrokernels kScalingMicrokernels = scaling::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
