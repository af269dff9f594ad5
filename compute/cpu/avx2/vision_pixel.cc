#define HWY_BASELINE_TARGETS HWY_AVX2
#include "compute/cpu/simd/vision/pixel.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const PixelMicrokernels kPixelMicrokernels = pixel::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
