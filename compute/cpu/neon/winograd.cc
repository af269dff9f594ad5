#define HWY_BASELINE_TARGETS HWY_NEON
#include "compute/cpu/simd/winograd.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const WinogradMicrokernels kWinogradMicrokernels = kWinograd;

}  // namespace sennit::cpu::HWY_NAMESPACE
