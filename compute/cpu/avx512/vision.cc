#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/simd/vision/table.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const VisionMicrokernels kVisionMicrokernels = MakeVisionTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
