#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/simd/vision/edge.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const EdgeMicrokernels kEdgeMicrokernels = edge::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
