#include "compute/cpu/vision/factories.h"

namespace sennit::cpu {

MaybeKernel CreateEdgeKernel(const KernelRequest& /*request*/, const Microkernels& /*isa*/) {
  return nullptr;
}

}  // namespace sennit::cpu
