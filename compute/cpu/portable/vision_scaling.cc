#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/scaling.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const ScalingMicrokernels kScalingMicrokernels = scaling::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
