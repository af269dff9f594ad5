#include <algorithm>

#include "compute/opencl/families.h"
#include "compute/opencl/vision/families.h"
#include "graph/ops/vision/image.h"

namespace sennit::opencl {
namespace {

constexpr std::array kVisionParts = {&kColourFamily,     &kEdgeFamily,  &kFeatureFamily,
                                     &kFilterFamily,     &kPixelFamily, &kScalingFamily,
                                     &kStatisticsFamily, &kWarpFamily};

bool SupportsVision(const Graph& graph, const Node& node) {
  return node.as<vision::ImageOperator>() != nullptr &&
         std::ranges::any_of(kVisionParts,
                             [&](const Family* part) { return part->supports(graph, node); });
}

void ProposeVision(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates) {
  if (request.node.as<vision::ImageOperator>() == nullptr) return;
  for (const Family* part : kVisionParts) part->propose(request, device, candidates);
}

}  // namespace

const Family kVisionFamily = {SupportsVision, ProposeVision};

}  // namespace sennit::opencl
