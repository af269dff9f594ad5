#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateScalingKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
