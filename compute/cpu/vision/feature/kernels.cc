#include "compute/cpu/vision/feature/kernels.h"

namespace sennit::cpu {

MaybeKernel CreateFeatureKernel(const KernelRequest& request, const Microkernels& isa) {
  if (request.node.as<vision::Corners>() != nullptr) return feature::CreateCorners(request, isa);
  if (request.node.as<vision::Hog>() != nullptr) return feature::CreateHog(request, isa);
  if (request.node.op_type() == vision::kTrackPointsName) return feature::CreateFlow(request, isa);
  return nullptr;
}

}  // namespace sennit::cpu
