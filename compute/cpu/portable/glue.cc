#define HWY_COMPILE_ONLY_SCALAR
#include "compute/cpu/simd/glue/table.h"

namespace sennit::cpu::HWY_NAMESPACE {

extern constinit const GlueMicrokernels kGlueMicrokernels = glue::MakeTable();

}  // namespace sennit::cpu::HWY_NAMESPACE
