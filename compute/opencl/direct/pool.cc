#include <algorithm>

#include "compute/opencl/direct/kernels.h"
#include "compute/opencl/direct/window.h"
#include "compute/opencl/lanes.h"
#include "compute/opencl/reduction/kernels.h"
#include "graph/ops/pooling.h"

namespace sennit::opencl::direct {
namespace {

// What the pool amounts to, if its one window is the whole image.
std::optional<ops::Reduce::Function> AsReduction(const ops::Pool& op,
                                                 const ops::WindowGeometry& geometry) {
  using enum ops::Reduce::Function;
  const auto is_whole = [](const ops::WindowAxis& axis) {
    return axis.output == 1 && axis.kernel == axis.input && axis.dilation == 1 &&
           axis.pad_begin == 0;
  };
  if (!std::ranges::all_of(geometry, is_whole)) return std::nullopt;
  if (op.kind == ops::Pool::Kind::kMax) return kMax;
  if (op.kind == ops::Pool::Kind::kAverage) return kMean;
  if (op.p > 2) return std::nullopt;
  return op.p == 1 ? kL1 : kL2;
}

}  // namespace

void ProposePool(const KernelRequest& request, const DeviceInfo& device, Candidates& candidates) {
  const bool lowered = request.node.op_type() == kChannelsLastPool;
  const ops::Pool& op =
      lowered ? ChannelsLast::Unwrap<ops::Pool>(request.node) : *request.node.as<ops::Pool>();
  const Shape shape = request.shape(0);
  const ops::WindowGeometry geometry =
      op.Geometry(lowered ? Permute(shape, ToChannelsFirst(shape.size())) : shape);
  if (const auto function = AsReduction(op, geometry)) {
    std::vector<bool> spatial(shape.size(), true);
    spatial[0] = spatial[lowered ? shape.size() - 1 : 1] = false;
    return reduction::ProposeReduce(request, *function, spatial, device, candidates);
  }

  // In ONNX's layout, each plane is an image of one channel.
  const int64_t channels = lowered ? shape.back() : 1;
  const Window window(geometry, lowered ? shape[0] : shape[0] * shape[1], channels, channels);
  const auto build = [&request, &op, window](KernelBuilder& builder) {
    const int64_t width = LaneWidth(window.channels);
    ProgramSpec program = LaneProgram({"direct/window.cl", "direct/pool.cl"}, width,
                                      request.type(0), request.outputs[0].type);
    program.Define("KIND", static_cast<int64_t>(op.kind));
    builder.LaunchEach(program, "pool", window.Items(window.y.output, window.x.output, width),
                       {Input{0}, Output{}, Argument::Bits(window), op.count_include_pad,
                        static_cast<float>(op.p)});
  };
  candidates.push_back({"pool", build});
}

}  // namespace sennit::opencl::direct
