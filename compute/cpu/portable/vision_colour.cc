#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/colour.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const ColourMicrokernels kColourMicrokernels = colour::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
