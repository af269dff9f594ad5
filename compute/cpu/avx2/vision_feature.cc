#define HWY_BASELINE_TARGETS HWY_AVX2
#include "compute/cpu/simd/vision/feature.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const FeatureMicrokernels kFeatureMicrokernels = feature::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
