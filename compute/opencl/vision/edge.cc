#include "graph/ops/vision/edge.h"

#include "compute/opencl/vision/families.h"
#include "compute/opencl/vision/separable.h"

namespace sennit::opencl {
namespace {

void LaunchGradients(KernelBuilder& builder, const vision::ImageShape& shape,
                     const vision::GradientTaps& taps, vision::Border border,
                     const Argument& along_x, const Argument& along_y, DataType type) {
  const DeviceTaps slope = DeviceTaps::Upload(builder, taps.slope);
  const DeviceTaps smooth = DeviceTaps::Upload(builder, taps.smooth);
  const Scratch sums = SeparableFilter::AddScratch(builder, shape);
  SeparableFilter{smooth, slope, border}.Launch(builder, Input{0}, shape, sums, along_x, type);
  SeparableFilter{slope, smooth, border}.Launch(builder, Input{0}, shape, sums, along_y, type);
}

void BuildEdge(KernelBuilder& builder, const KernelRequest& request) {
  using vision::Gradient;
  const vision::ImageShape shape(request.shape(0));
  if (const auto* op = request.node.as<Gradient>()) {
    return LaunchGradients(builder, shape, op->taps, op->border, Output{Gradient::kAlongX},
                           Output{Gradient::kAlongY}, request.outputs[0].type);
  }
  const auto& op = *request.node.as<vision::Canny>();
  const size_t gradient_bytes = ElementCount(request.shape(0)) * sizeof(int16_t);
  const Scratch along_x = builder.AddScratch(gradient_bytes);
  const Scratch along_y = builder.AddScratch(gradient_bytes);
  LaunchGradients(builder, shape, op.taps, op.border, along_x, along_y, DataType::kInt16);
  const int64_t count = ElementCount(request.output_shape());
  builder.LaunchEach({"vision/edge.cl"}, "grade_edges", count,
                     {along_x, along_y, Output{}, count, shape.height, shape.width, shape.channels,
                      op.squared, op.low, op.high});
}

bool SupportsEdge(const Graph& /*graph*/, const Node& node) {
  return node.as<vision::Gradient>() != nullptr || node.op_type() == vision::kGradeEdges;
}

void ProposeEdge(const KernelRequest& request, const DeviceInfo& /*device*/,
                 Candidates& candidates) {
  if (!SupportsEdge(request.graph, request.node)) return;
  candidates.push_back({"edge", [&](KernelBuilder& builder) { BuildEdge(builder, request); }});
}

}  // namespace

const Family kEdgeFamily = {SupportsEdge, ProposeEdge};

}  // namespace sennit::opencl
