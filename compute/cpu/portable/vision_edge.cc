#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/edge.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const EdgeMicrokernels kEdgeMicrokernels = edge::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
