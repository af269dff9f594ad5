#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/pixel.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const PixelMicrokernels kPixelMicrokernels = pixel::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
