#include "graph/ops/vision/warp.h"

#include "compute/opencl/vision/families.h"

namespace sennit::opencl {
namespace {

void BuildWarp(KernelBuilder& builder, const KernelRequest& request) {
  const vision::Warp& op = *request.node.as<vision::Warp>();
  const vision::ImageShape input(request.shape(0));
  const vision::ImageShape output(request.output_shape());
  const int64_t pixels = output.images * output.height * output.width;
  builder.LaunchEach(
      {"vision/border.cl", "vision/warp.cl"}, "warp", pixels,
      {Input{0}, Input{1}, Output{}, pixels, input.height, input.width, input.channels,
       output.height, output.width, static_cast<int>(op.kind), op.TransformStride(request.shape(1)),
       op.bilinear ? vision::Warp::kFractionBits : 0, vision::Warp::kFarthest,
       static_cast<int>(op.border.mode), op.border.value});
}

bool SupportsWarp(const Graph& /*graph*/, const Node& node) {
  return node.as<vision::Warp>() != nullptr;
}

void ProposeWarp(const KernelRequest& request, const DeviceInfo& /*device*/,
                 Candidates& candidates) {
  if (!SupportsWarp(request.graph, request.node)) return;
  candidates.push_back({"warp", [&](KernelBuilder& builder) { BuildWarp(builder, request); }});
}

}  // namespace

const Family kWarpFamily = {SupportsWarp, ProposeWarp};

}  // namespace sennit::opencl
