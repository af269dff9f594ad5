#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateFilterKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
