#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreatePixelKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
