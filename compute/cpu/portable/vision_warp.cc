#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/warp.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const WarpMicrokernels kWarpMicrokernels = warp::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
