#include <algorithm>

#include "compute/opencl/direct/kernels.h"
#include "compute/opencl/direct/window.h"
#include "compute/opencl/lanes.h"
#include "graph/ops/convolution.h"

namespace sennit::opencl::direct {
namespace {

void BuildTransposed(KernelBuilder& builder, const KernelRequest& request, int64_t pixels) {
  const auto& op = ChannelsLast::Unwrap<ops::ConvTranspose>(request.node);
  const Window window = ConvolutionWindow(request, op);
  const int64_t width = LaneWidth(window.output_channels / op.group);
  ProgramSpec program = LaneProgram({"direct/window.cl", "direct/transposed.cl"}, width,
                                    request.type(0), request.outputs[0].type);
  program.Define("PIXELS", pixels).Define("DEPTH", LaneWidth(window.channels / op.group));
  const int64_t span = pixels * window.x.stride;
  const int64_t columns = (window.x.output / span * window.x.stride) +
                          std::min<int64_t>(window.x.output % span, window.x.stride);
  const int64_t taps = int64_t{window.y.kernel} * window.x.kernel;
  builder.LaunchEach(
      program, "transposed", window.Items(window.y.output, columns, width),
      {Input{0}, TapsFirst(builder, request, 1, taps), TapsFirst(builder, request, 2, 1), Output{},
       Argument::Bits(window), op.group, columns});
}

}  // namespace

void ProposeTransposed(const KernelRequest& request, const DeviceInfo& device,
                       Candidates& candidates) {
  // Below this, several pixels each would leave too few work-items to hide the memory's latency.
  constexpr int64_t kOutputsPerUnit = 4096;
  const bool is_small =
      ElementCount(request.output_shape()) < device.compute_units * kOutputsPerUnit;
  for (const int64_t pixels : {is_small ? 1 : 4, is_small ? 4 : 1}) {
    candidates.push_back(
        {absl::StrFormat("transposed %d", pixels), [&request, pixels](KernelBuilder& builder) {
           BuildTransposed(builder, request, pixels);
         }});
  }
}

}  // namespace sennit::opencl::direct
