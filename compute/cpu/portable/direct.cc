#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/direct.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const DirectMicrokernels kDirectMicrokernels = MakeDirectMicrokernels();

}  // namespace sennit::cpu::HWY_NAMESPACE
