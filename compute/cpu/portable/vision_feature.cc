#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/feature.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const FeatureMicrokernels kFeatureMicrokernels = feature::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
