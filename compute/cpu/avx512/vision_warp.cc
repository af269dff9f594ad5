#define HWY_BASELINE_TARGETS HWY_AVX3
#include "compute/cpu/simd/vision/warp.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const WarpMicrokernels kWarpMicrokernels = warp::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
