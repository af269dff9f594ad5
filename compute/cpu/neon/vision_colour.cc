#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/simd/vision/colour.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const ColourMicrokernels kColourMicrokernels = colour::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
