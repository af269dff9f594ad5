#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/table.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const VisionMicrokernels kVisionMicrokernels = MakeVisionTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
