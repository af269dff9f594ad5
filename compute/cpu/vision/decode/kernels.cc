#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateDecodeKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
