// Products with constant weights on NVIDIA's tensor cores. The product family stands behind each.
#include "compute/opencl/families.h"
#include "compute/opencl/tensor_core/launches.h"

namespace sennit::opencl {
namespace tensor_core {
namespace {

void ProposeTensorCores(const KernelRequest& request, const DeviceInfo& device,
                        Candidates& candidates) {
  if (!HasTensorCores(device)) return;
  const std::optional<ChunkedProduct> product = ChunkedProduct::Of(request);
  if (!product) return;
  for (const WarpTiling& tiling : RankWarpTilings(*product, device)) {
    candidates.push_back(MakeCandidate(request, *product, tiling, Instructions::kPtx));
  }
}

}  // namespace
}  // namespace tensor_core

const Family kTensorCoreFamily = {[](const Graph&, const Node&) { return false; },
                                  tensor_core::ProposeTensorCores};

}  // namespace sennit::opencl
