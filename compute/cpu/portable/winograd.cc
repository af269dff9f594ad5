#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/winograd.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const WinogradMicrokernels kWinogradMicrokernels = kWinograd;

}  // namespace sennit::cpu::HWY_NAMESPACE
