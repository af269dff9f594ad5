#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateStatisticsKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
