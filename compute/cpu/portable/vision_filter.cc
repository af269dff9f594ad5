#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/vision/filter.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const FilterMicrokernels kFilterMicrokernels = filter::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
