#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateFeatureKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
