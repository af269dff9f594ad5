#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/sequence.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const SequenceMicrokernels kSequenceMicrokernels = MakeSequenceMicrokernels();

}  // namespace sennit::cpu::HWY_NAMESPACE
